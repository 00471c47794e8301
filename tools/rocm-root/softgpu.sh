# shellcheck shell=bash
# Builds the software GPU and prepares AMD's libraries for it. Sourced by tools/with-rocm.

# AVX2 makes the interpreter much faster. No more than that, or valgrind cannot run it.
softgpu_cpu() { grep -qw avx2 /proc/cpuinfo && echo x86-64-v3 || echo x86-64; }

# Changes when the library would: with its sources, this recipe, or the CPU that it is tuned for.
softgpu_key() {
    local checkout=$1
    {
        find "$checkout/tools/softgpu/"{Cargo.toml,src} -type f -print0 | LC_ALL=C sort -z | xargs -0 cat
        declare -f compile_softgpu
        softgpu_cpu
    } | sha256sum | cut -c 1-12
}

# HIP wants every symbol at version ROCR_1. rustc's own version script leaves no room for that, so
# the C compiler does the last link.
compile_softgpu() {
    local checkout=$1 target=$2 output=$3 cpu=$4
    cd "$checkout" || return
    echo 'ROCR_1 { global: hsa_*; softgpu_*; local: *; };' >"$output/exports"
    env -u CARGO_ENCODED_RUSTFLAGS -u CARGO_BUILD_TARGET RUSTFLAGS="-Ctarget-cpu=$cpu" \
        cargo rustc --quiet --package rocm-softgpu --profile softgpu --crate-type staticlib \
        --target-dir "$target" &&
        cc -shared -o "$output/libhsa-runtime64.so.1" -Wl,-soname,libhsa-runtime64.so.1 \
            -Xlinker --version-script="$output/exports" -Wl,--gc-sections,--strip-debug,-z,nodelete \
            -Wl,--whole-archive "$target/softgpu/libsoftgpu.a" -Wl,--no-whole-archive -lm -ldl -pthread
}

# Sets softgpu_folder to a folder with the library, which all checkouts with the same sources share.
# The arguments after the third are the command that runs the compilers.
ensure_softgpu() {
    local home=$1/softgpu checkout=$2 system=$3 folder
    shift 3
    folder=$home/$system-$(softgpu_key "$checkout")
    if [[ ! -d $folder ]]; then
        command -v cargo >/dev/null || die "building the software GPU needs cargo (https://rustup.rs)"
        mkdir -p "$home" || die "cannot create the cache; set WITH_ROCM_CACHE to a writable folder"
        (
            flock 9
            [[ -d $folder ]] && exit
            say "building the software GPU, once, in $home"
            mkdir -p "$folder.partial"
            ("$@" bash -c "$(declare -f compile_softgpu); compile_softgpu \"\$@\"" bash \
                "$checkout" "$home/target" "$folder.partial" "$(softgpu_cpu)") 9>&- </dev/null >&2 &&
                mv "$folder.partial" "$folder"
        ) 9>"$home/lock" || die "the software GPU did not build"
    fi
    softgpu_folder=$folder
}

# MIOpen remembers which kernel was fastest, and what it learns here must never reach a real card.
keep_caches_apart() {
    local folder=$1/kernels/$2
    mkdir -p "$folder"/{miopen,miopen-tuning,comgr}
    export MIOPEN_CUSTOM_CACHE_DIR=$folder/miopen MIOPEN_USER_DB_PATH=$folder/miopen-tuning
    export AMD_COMGR_CACHE_DIR=$folder/comgr ROCFFT_RTC_CACHE_PATH=$folder/rocfft.db
}

# RCCL reads the devices from the driver's topology folder. Sets topology_mounts to the bwrap arguments
# that put one there, with a node for each device that there can be.
describe_topology() {
    local nodes=$softgpu_folder/topology draft node class
    if [[ ! -d $nodes ]]; then
        draft=$(mktemp -d "$nodes.XXXXXX")
        for node in {1..16}; do
            mkdir -p "$draft/$node/io_links"
            echo "$node" >"$draft/$node/gpu_id"
            # The place on the bus is the one that src/hsa/agent.rs reports.
            printf '%s\n' "unique_id $node" "location_id $((node << 8))" 'domain 0' 'vendor_id 4098' \
                >"$draft/$node/properties"
        done
        mv -T "$draft" "$nodes" 2>/dev/null || rm -r "$draft"
    fi
    # sysfs takes no new folder, so the root gets a copy of its parent.
    topology_mounts=(--tmpfs /sys/class)
    for class in /sys/class/*; do
        [[ $class == */kfd ]] || topology_mounts+=(--bind-try "$class" "$class")
    done
    topology_mounts+=(--ro-bind "$nodes" /sys/class/kfd/kfd/topology/nodes)
}

use_softgpu_in_root() {
    local cache=$1 checkout=$2 root=$3 release=$4
    ensure_softgpu "$cache" "$checkout" root enter_root "$root" "$release" "$checkout"
    keep_caches_apart "$cache" "${root##*/}"
    # The other root has no RCCL.
    [[ $release != 7 ]] || describe_topology
}

use_softgpu_with_own_rocm() {
    local cache=$1 checkout=$2
    ensure_softgpu "$cache" "$checkout" host env
    keep_caches_apart "$cache" host
    export LD_LIBRARY_PATH=$softgpu_folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    # An RPATH in HIP would win over LD_LIBRARY_PATH, but not over a library that is already loaded.
    export LD_PRELOAD=libhsa-runtime64.so.1${LD_PRELOAD:+:$LD_PRELOAD}
    # With the feature `nvidia`, a machine without an AMD card would otherwise prefer its NVIDIA one.
    export HIP_PLATFORM=${HIP_PLATFORM:-amd}
    [[ -n ${ROCM_PATH:-}${HIP_PATH:-} ]] || mend_debian_miopen ""
}

# Works around the faults of Debian's MIOpen, if that is what the system at $1 has (see
# docs/guide/troubleshooting.md). Sets miopen_mounts to the bwrap arguments that a root needs too.
mend_debian_miopen() {
    local system=$1 version clang
    miopen_mounts=()
    version=$(dpkg-query --admindir="$system/var/lib/dpkg" -W -f '${source:Version}' libmiopen1 2>/dev/null) || return 0
    case $version in
        6.*)
            # Its `-isystem /usr/include` breaks the C++ library's #include_next.
            export CCC_OVERRIDE_OPTIONS="# X-isystem"
            # It looks for clang in the folder in which the package was built.
            for clang in "$system"/usr/bin/clang-[0-9]*; do
                miopen_mounts+=(--symlink "${clang#"$system"}" "/build/reproducible-path/miopen-${version%-*}/build/${clang##*/}")
            done
            ;;
        # Debian leaves out the sources of these kernels, and Find fails when it tries one.
        ?*) export MIOPEN_DEBUG_CONV_WINOGRAD=0 ;;
    esac
}
