foreach file : ['__init__.py', '__main__.py', '_backend.py', '_batching.py', '_command.py', '_settings.py', '_triton.py']
  python.install_sources(file, subdir: 'tenon/serve')
  python_package += fs.copyfile(file)
endforeach
