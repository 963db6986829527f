# What ./run takes from conda-forge where it cannot install system packages: see docs/building.md.
# scripts/make-environment reads the dependencies line by line, and leaves out those marked
# "unless the site has". CUDA is always the site's.
name: fedbench
channels: [conda-forge, nodefaults]
dependencies:
  - openmpi=5  # unless the site has MPI
  - gxx=13  # unless the site has a compiler
  - binutils  # unless the site has a compiler
  - cmake>=3.25
  - ninja
  # The other builds of HDF5 bring an MPI, and those of oneDNN may bring an hwloc.
  - hdf5=*=nompi*
  - onednn=3.*=omp*
  - libhwy
  - benchmark
  - cli11
  - tomlplusplus
  - nlohmann_json
  - fmt
  - cereal
  - libjpeg-turbo
  - libpng
  - libtiff
  - libwebp-base
  - libexif
  - freeimage
  - dcmtk
  - openjpeg
  - zlib
  - libzip
  - libcurl
  - openssl
  # Reports
  - python
  - h5py=*=nompi*
  - pandas
  - matplotlib-base
  - jinja2
  - openpyxl
  # Tests
  - gtest
  - gmock
  - libboost-devel
  - pybind11
  - pytest
  - pillow
  - pydicom
  - scikit-learn
