# shellcheck shell=bash
# Finds the machine's own ROCm and cards, and chooses between a card and the software GPU.
# Sourced by tools/with-rocm. $machine is the prefix of system paths, empty outside the tests.
# shellcheck disable=SC2034,SC2154 # The caller sets and reads variables.

# The prefixes that the loader searches, in its order.
rocm_prefixes() {
    local prefix
    for prefix in "${CONDA_PREFIX:-}" "${VIRTUAL_ENV:-}" "$machine"/opt/rocm* "$machine"/usr{/local,} "$HOME/.local"; do
        [[ -z $prefix ]] || echo "$prefix"
    done
}

# Prints the prefix of the machine's own ROCm, or fails.
own_rocm() {
    local prefix library
    # A setting counts as an installation even if it is wrong: the loader then explains it.
    prefix=${ROCM_PATH:-${HIP_PATH:-}}
    [[ -z $prefix ]] || { echo "$prefix" && return; }
    while IFS= read -r prefix; do
        for library in "$prefix"/{lib,lib64,lib/*-linux-gnu,core-*/lib,lib/python*/site-packages/_rocm_sdk_core/lib}/libamdhip64.so.[67]; do
            [[ -e $library ]] && echo "$prefix" && return
        done
    done < <(rocm_prefixes)
    return 1
}

arch_name() { printf 'gfx%d%x%x\n' "$1" "$2" "$3"; }

# The architecture of each card, a line each, in the order of the runtime's devices. $1 is the
# machine's own ROCm, if that is the one to run.
card_archs() {
    local nodes=$machine/sys/class/kfd/kfd/topology/nodes node=0 version
    if [[ -e $machine/dev/kfd ]]; then
        while [[ -e $nodes/$node ]]; do
            # A CPU has version 0, and the node of a card that a container lacks cannot be read.
            version=$(sed -n 's/^gfx_target_version //p' "$nodes/$node/properties" 2>/dev/null) || true
            node=$((node + 1))
            ((${version:-0})) || continue
            if [[ ${HSA_OVERRIDE_GFX_VERSION:-} =~ ^([0-9]+)\.([0-9]+)\.([0-9]+)$ ]]; then
                arch_name "${BASH_REMATCH[@]:1}"
            else
                arch_name $((version / 10000)) $((version / 100 % 100)) $((version % 100))
            fi
        done
    elif [[ -e $machine/dev/dxg && -n $1 ]]; then
        # WSL2 has no topology folder, and only AMD's runtime for it can reach the card.
        { PATH=$1/bin:$PATH rocminfo 2>/dev/null || true; } | sed -n 's/^ *Name: *\(gfx[0-9a-f]*\) *$/\1/p'
    fi
}

# Whether the ROCm at $1 has kernels for the architecture $2. HIP and MIOpen compile theirs on
# demand, so rocBLAS's files decide, and an installation without them lacks nothing.
has_kernels() {
    local folder wheels=$1 found=
    [[ $1 != */_rocm_sdk_* ]] || wheels=${1%/_rocm_sdk_*}
    for folder in "$1"/{.,lib,lib64,lib/*-linux-gnu,core-*/lib}/rocblas \
        "$wheels"/{.,lib/python*/site-packages}/_rocm_sdk_*/lib/rocblas; do
        [[ -d $folder ]] || continue
        [[ -z $(find -L "$folder" -name "*$2[._-]*" -print -quit) ]] || return 0
        found=yes
    done
    [[ -z $found ]]
}

# Sets gpu to software or card and reason to why, for the wish $1 (which may be empty) and the ROCm
# at $2. The other arguments are the cards' architectures. If only some cards will do, it hides the rest.
choose_gpu() {
    local wish=$1 prefix=$2 index=0 arch usable=() names=() lacking=()
    shift 2
    gpu=$wish reason="--gpu $wish was given"
    [[ -z $wish ]] || return 0

    for arch; do
        if has_kernels "$prefix" "$arch"; then
            usable+=("$index") names+=("$arch")
        else
            lacking+=("$arch")
        fi
        index=$((index + 1))
    done
    gpu=software
    if [[ $# == 0 && -e $machine/dev/dxg ]]; then
        reason="this ROCm finds no card under WSL2, which needs AMD's packages for it"
    elif [[ $# == 0 ]]; then
        reason="there is no AMD GPU here"
    elif [[ -e $machine/dev/kfd && ! -w $machine/dev/kfd ]]; then
        reason="you may not open /dev/kfd (join the group render)"
    elif ((${#usable[@]} == 0)); then
        reason="this ROCm has no kernels for ${lacking[*]} (--gpu card tries it anyway)"
    else
        gpu=card reason="this ROCm has kernels for ${names[*]}"
        if ((${#lacking[@]})) && [[ -z ${ROCR_VISIBLE_DEVICES:-}${HIP_VISIBLE_DEVICES:-} ]]; then
            ROCR_VISIBLE_DEVICES=$(IFS=, && echo "${usable[*]}")
            export ROCR_VISIBLE_DEVICES
            reason+=", and none for ${lacking[*]}, which is hidden"
        fi
    fi
}
