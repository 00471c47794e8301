# shellcheck shell=bash
# Runs a command in the cached root under bubblewrap. Sourced by tools/with-rocm.

# The system folders come from the root, read-only. Everything else is the host's, at the same
# path, so the checkout, the user's files and the host's cargo work unchanged.
enter_root() {
    local root=$1 release=$2 checkout=$3 path
    shift 3
    local mounts=(--dev-bind /dev /dev --proc /proc)
    for path in /*; do
        case $path in
            # /opt stays out because another ROCm may live there, and /build is for MIOpen.
            /bin | /sbin | /lib* | /usr | /etc | /dev | /proc | /opt | /build) ;;
            *) [[ -d $path && -x $path ]] && mounts+=(--bind "$path" "$path") ;;
        esac
    done
    for path in bin sbin lib lib64; do
        mounts+=(--symlink "usr/$path" "/$path")
    done
    mounts+=(--ro-bind "$root/usr" /usr --ro-bind "$root/etc" /etc --tmpfs /usr/local --tmpfs /usr/src)
    for path in /etc/{resolv.conf,hosts,passwd,group,ssl/certs/ca-certificates.crt}; do
        mounts+=(--ro-bind-try "$path" "$path")
    done
    for path in "$checkout" "$PWD" "${CARGO_HOME:-}" "${RUSTUP_HOME:-}"; do
        case $path in
            /opt/* | /usr/local/* | /usr/src/* | /build/*) mounts+=(--bind-try "$path" "$path") ;;
        esac
    done

    [[ $1 != cargo || $(command -v cargo) == /* && $(command -v cargo) != /usr/bin/* ]] ||
        die "the root needs a cargo installed by rustup (https://rustup.rs)"

    unset ROCM_PATH HIP_PATH LD_LIBRARY_PATH CONDA_PREFIX VIRTUAL_ENV
    # An outer with-rocm on the machine's own ROCm preloads its software GPU.
    [[ -z ${LD_PRELOAD:-} ]] || LD_PRELOAD=${LD_PRELOAD//libhsa-runtime64.so.1/}
    [[ -z ${softgpu_folder:-} ]] || export LD_LIBRARY_PATH=$softgpu_folder
    mend_debian_miopen "$root"
    mounts+=("${miopen_mounts[@]}" "${topology_mounts[@]}")
    export WITH_ROCM_RELEASE=$release WITH_ROCM_ROOT=$root
    # A binary linked against the root's glibc may not run outside it.
    export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target}/with-rocm
    # bwrap would report a command that does not exist as status 1; env says 127.
    exec bwrap "${mounts[@]}" --chdir "$PWD" --die-with-parent env -- "$@"
}
