project('nlohmann_json', 'cpp', version: '3.11.3', license: 'MIT')

nlohmann_json_dep = declare_dependency(include_directories: 'include')
