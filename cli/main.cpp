#include <strings.h>

#include <cstdio>
#include <exception>
#include <map>
#include <memory>
#include <string>

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <tenon/backends.hpp>
#include <tenon/error.hpp>
#include <tenon/io/options.hpp>

#include "commands.hpp"

namespace {

constexpr int kFailure = 1;
constexpr int kMisuse = 2;

void addBackends(CLI::App& app) {
  CLI::App* const command = app.add_subcommand("backends", "List the backends, and why any cannot be used");
  const CLI::Option* const json = command->add_flag("--json", "Print JSON");
  command->callback([=] { tenon::cli::listBackends(json->as<bool>()); });
}

void addConform(CLI::App& app) {
  CLI::App* const command = app.add_subcommand("conform", "Check a backend against the reference");
  command->footer("Exits with 0 if all passed, 1 on a failure, and 3 if nothing failed but something is unsupported.");
  const CLI::Option* const device = command->add_option("DEVICE", "As in cpu or cuda:1")->required();
  const CLI::Option* const large = command->add_flag("--large", "Also run the tests that need minutes and 16 GB");
  const CLI::Option* const strict =
      command->add_flag("--strict", "Judge errors by the size of each result, however small, as for Tenon's backends");
  const CLI::Option* const exact = command->add_flag("--exact", "Check the rules of exact mode instead");
  command->callback([=] {
    tenon::cli::conform(device->as<std::string>(), large->as<bool>(), strict->as<bool>(), exact->as<bool>());
  });
}

void addShow(CLI::App& app) {
  CLI::App* const command =
      app.add_subcommand("show", "List a file's tensors, or what an ONNX model takes, gives and uses");
  const CLI::Option* const file =
      command->add_option("FILE", "npy, npz, safetensors, an index of shards, GGUF or ONNX")->required();
  const CLI::Option* const check = command->add_flag("--check", "Exit with 1 if Tenon cannot run the model");
  command->callback([=] {
    const std::filesystem::path path = file->as<std::string>();
    const bool isModel = strcasecmp(path.extension().c_str(), ".onnx") == 0;
    if (isModel ? !tenon::cli::showModel(path) && check->as<bool>() : !tenon::cli::show(path))
      throw CLI::RuntimeError(kFailure);
  });
}

void addRun(CLI::App& app) {
  CLI::App* const command = app.add_subcommand("run", "Run an ONNX model, and summarise its outputs");
  const auto job = std::make_shared<tenon::cli::ModelRun>();
  const auto hasName = [](const std::string& text) {
    return text.find('=') == std::string::npos ? "it has no '=' after its name" : "";
  };
  command->add_option("MODEL", job->model, "An ONNX file")->required();
  command->add_option("--backend", job->device, "The device that runs it")
      ->envname("TENON_DEVICE")
      ->capture_default_str();
  command->add_option("--input", job->inputs, "An input; give one for each")
      ->type_name("NAME=FILE.npy")
      ->check(hasName);
  command->add_option("--inputs", job->inputsFile, "Inputs under their names")->type_name("FILE.npz");
  command->add_flag("--random", job->drawsInputs, "Makes the other inputs at random");
  command
      ->add_option("--shape", job->shapes,
                   "The same, with this shape of an input or extent of a dimension: x=1,3,224,224 or batch=8")
      ->type_name("NAME=EXTENTS")
      ->check(hasName);
  using tenon::onnx::Precision;
  const std::map<std::string, Precision> precisions{{"float32", Precision::Float32},
                                                    {"tf32", Precision::TensorFloat32},
                                                    {"bfloat16", Precision::BFloat16},
                                                    {"float16", Precision::Float16}};
  command
      ->add_option_function<std::string>(
          "--precision", [=](const std::string& name) { job->options.precision = precisions.at(name); },
          "How float32 runs")
      ->check(CLI::IsMember(precisions));
  command->add_option("--weight-bits", job->options.weightBits, "Quantises the float matrices as they load")
      ->check(CLI::IsMember({4, 5, 6, 8}));
  command->add_flag("--int8-activations", job->options.int8Activations,
                    "Products with quantised matrices round their inputs");
  command->add_flag("--exact", job->options.exact, "Gives the same bits on every backend that has an exact mode");
  command->add_option("--output", job->output, "Saves the outputs under their names")->type_name("FILE.npz");
  command->add_option("--repeat", job->repeats, "Reports the latency of this many runs")->check(CLI::PositiveNumber);
  command->add_flag("--profile", job->profiles, "Reports the time by node and by operator");
  command
      ->add_option_function<std::string>(
          "--compare", [job](const std::string& /*backend*/) { job->compares = true; },
          "Names the first node that differs from that backend, and then exits with 1")
      ->check(CLI::IsMember({"reference"}));
  command->callback([job] {
    if (!tenon::cli::runModel(*job)) throw CLI::RuntimeError(kFailure);
  });
}

void addConvert(CLI::App& app) {
  CLI::App* const command = app.add_subcommand("convert", "Write a file's tensors in another format or dtype");
  const auto job = std::make_shared<tenon::cli::Conversion>();
  const auto setDType = [job](const std::string& name) {
    try {
      job->dtype = tenon::dtypeNamed(name);
    } catch (const tenon::DTypeError& error) {
      throw CLI::ValidationError(error.what());
    }
  };
  job->shardBytes = tenon::SaveOptions().shardBytes;
  command->add_option("IN", job->input, "npy, npz, safetensors, an index of shards, or GGUF")->required();
  command->add_option("OUT", job->output, "Ends in .npy, .npz, .safetensors or .safetensors.index.json")->required();
  CLI::Option* const dtype =
      command->add_option_function<std::string>("--dtype", setDType, "Cast every tensor, as in float16");
  command->add_flag("--floats-only", job->floatsOnly, "Leave integer and bool tensors as they are")->needs(dtype);
  command->add_option("--backend", job->device, "The device that casts")
      ->envname("TENON_DEVICE")
      ->capture_default_str();
  command->add_flag("--compress", job->compress, "Deflate an npz file");
  command->add_option("--shard-size", job->shardBytes, "The most in one shard; by default 5GiB")
      ->transform(CLI::AsSizeValue(true));
  command->callback([job] { tenon::cli::convert(*job); });
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App app("Tenon, a tensor runtime with pluggable backends", "tenon");
  app.set_version_flag("--version", fmt::format("tenon {}", tenon::version()));
  app.require_subcommand(1);
  addBackends(app);
  addConform(app);
  addShow(app);
  addConvert(app);
  addRun(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::RuntimeError&) {
    return kFailure;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kMisuse;
  }
  return std::fflush(stdout) == 0 ? 0 : kFailure;
} catch (const std::bad_alloc&) {
  std::fputs("tenon: out of memory\n", stderr);
  return kFailure;
} catch (const std::exception& error) {
  std::fprintf(stderr, "tenon: %s\n", error.what());
  return kFailure;
}
