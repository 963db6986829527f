# shellcheck shell=sh
# Points Open MPI at the bundle in $bundle, and the loader at NVIDIA's libraries.
: "${bundle:?set it to the folder of the bundle}"

export OPAL_PREFIX="$bundle" OPAL_LIBDIR="$bundle/lib" OPAL_PKGLIBDIR="$bundle/lib/openmpi"
export OPAL_SYSCONFDIR="$bundle/etc" OPAL_PKGDATADIR="$bundle/share/openmpi"
export PMIX_PREFIX="$bundle" PMIX_LIBDIR="$bundle/lib" PMIX_PKGLIBDIR="$bundle/lib/pmix"
export PMIX_SYSCONFDIR="$bundle/etc" PMIX_PKGDATADIR="$bundle/share/pmix"
# Sandboxed kernels may lack the shared locks of PMIx's other stores.
export PMIX_MCA_gds=hash
export HWLOC_PLUGINS_PATH="$bundle/lib/hwloc"
[ ! -f "$bundle/share/dicom.dic" ] || export DCMDICTPATH="$bundle/share/dicom.dic"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# Asks the loader, as ldd does.
nvidia_libraries_are_missing() {
  for module in libfedbench_cuda.so libfedbench_nccl.so; do
    [ -f "$bundle/libexec/$module" ] || continue
    # LD_PRELOAD cannot name a path with a space in it.
    case $(cd "$bundle/libexec" && LD_TRACE_LOADED_OBJECTS=1 LD_PRELOAD=./$module ./fedbench) in
      *"not found"*) return 0 ;;
    esac
  done
  return 1
}

search_folders() {
  for folder in "$@"; do
    [ ! -d "$folder" ] || export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder"
  done
}

if nvidia_libraries_are_missing; then
  nvcc=$(readlink -f "$(command -v nvcc || echo /usr/local/cuda/bin/nvcc)") || true
  search_folders "${CUDA_HOME:-${nvcc%/bin/*}}/lib64"
fi
if nvidia_libraries_are_missing; then
  # PyTorch's wheels share the package "nvidia".
  wheels=$(python3 -c 'import nvidia; print(*nvidia.__path__, sep="\n")' 2>/dev/null) || true
  while read -r package; do
    [ -z "$package" ] || search_folders "$package"/*/lib
  done <<LIST
$wheels
LIST
fi
