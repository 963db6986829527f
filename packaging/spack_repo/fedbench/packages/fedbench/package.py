from pathlib import Path

from spack.package import conflicts, depends_on, license, version
from spack_repo.builtin.build_systems.cmake import CMakePackage, generator
from spack_repo.builtin.build_systems.cuda import CudaPackage


class Fedbench(CMakePackage, CudaPackage):
    """An HPC benchmark suite for federated learning in medicine. Research software, not a
    diagnostic device."""

    # There is no public archive, so the source is the clone that holds this file.
    git = Path(__file__).resolve().parents[5].as_uri()

    license("Apache-2.0")
    version("main", branch="main")

    generator("ninja")
    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.25:", type="build")
    conflicts("%gcc@:11", msg="fedbench needs the C++20 of libstdc++ 12")

    depends_on("mpi")
    depends_on("hdf5@1.10.7:~mpi")
    depends_on("onednn@2.6: cpu_runtime=omp")
    depends_on("highway@1.0.3:")
    depends_on("benchmark@1.7:")
    depends_on("cli11@2.1:")
    depends_on("tomlplusplus@3.3:")
    depends_on("nlohmann-json@3.11:")
    depends_on("cereal")
    depends_on("fmt@9.1:+pic")
    depends_on("jpeg")
    depends_on("libpng")
    depends_on("libtiff")
    depends_on("libwebp+libwebpdemux")
    depends_on("libexif")
    depends_on("freeimage")
    # Its archives go into a shared library, and must need none that fedbench does not link.
    depends_on("dcmtk+pic~ssl~xml")
    depends_on("openjpeg@2.4:")
    depends_on("libzip")
    depends_on("curl")
    depends_on("openssl")
    depends_on("zlib-api")
    depends_on("iconv")

    # For `fedbench report`.
    depends_on("python@3.11:", type=("build", "run"))
    depends_on("py-h5py~mpi", type="run")
    depends_on("py-pandas", type="run")
    depends_on("py-matplotlib", type="run")
    depends_on("py-jinja2", type="run")
    depends_on("py-openpyxl", type="run")

    depends_on("cuda@12:", when="+cuda")
    depends_on("cudnn@9:", when="+cuda")
    depends_on("nccl", when="+cuda")
    conflicts("cuda_arch=none", when="+cuda", msg="name the GPUs, as in cuda_arch=80,90")

    def cmake_args(self) -> "list[str]":
        spec = self.spec
        # DCMTK is built as archives, whose codecs are in further archives.
        archives = " ".join(map(str, sorted(Path(spec["dcmtk"].prefix).glob("lib*/*.a"))))
        last_libraries = f"-Wl,--start-group {archives} -Wl,--end-group -lz -ltiff -lpng"
        arguments = [
            self.define("FEDBENCH_TESTS", False),
            self.define("FEDBENCH_PYTHON", spec["python"].command.path),
            self.define_from_variant("FEDBENCH_CUDA", "cuda"),
            self.define("CMAKE_CXX_STANDARD_LIBRARIES", last_libraries),
        ]
        if spec.satisfies("+cuda"):
            architectures = spec.variants["cuda_arch"].value
            arguments.append(self.define("CMAKE_CUDA_ARCHITECTURES", architectures))
        return arguments
