# shellcheck shell=bash
# Builds the cached Debian root that holds ROCm. Sourced by tools/with-rocm, which sets $archs.
# shellcheck disable=SC2154

# What cargo and the build scripts need beside ROCm.
readonly BASE_PACKAGES=ca-certificates,g++,binutils,make,git

# What the README's first command can do without. MIOpen's dropout kernels need rocRAND's headers.
further_packages() {
    echo librocblas-dev librocrand-dev libhipfft-dev libroctx-dev
    case $1 in
        6) echo valgrind ;;
        7) echo librccl-dev --target-release experimental ;;
    esac
}

# The shell commands that turn a bare sid root into one with the given ROCm release.
install_commands() {
    local install='apt-get install -y -q --no-install-recommends'
    local libraries='libamdhip64-dev hipcc libmiopen-dev'
    case $1 in
        6) echo "$install $libraries libmigraphx-c-dev migraphx-dev migraphx" ;;
        7)
            echo "echo 'deb http://deb.debian.org/debian experimental main' >>/etc/apt/sources.list &&"
            echo "apt-get update -q && $install -t experimental $libraries &&"
            # MIGraphX is built against ROCm 6 only. Its header joins the newer ones here, so that
            # one root generates all the bindings.
            echo "cd /tmp && apt-get download -q libmigraphx-c-dev &&"
            echo "dpkg-deb --fsys-tarfile libmigraphx-c-dev*.deb | tar -x -C / ./usr/include"
            ;;
    esac
}

# dpkg rules that leave files out. The kernels of GPUs that are not here would take 3.6 GB.
exclusions() {
    local arch
    printf '%s\n' 'path-exclude=/usr/share/'{doc,man,info,locale}'/*' \
        'path-exclude=/usr/lib/*/'{rocblas,hipblaslt}'/*gfx*'
    for arch in $(printf '%s\n' gfx1030 "${archs[@]}" | sort -u); do
        printf '%s\n' 'path-include=/usr/lib/*/'{rocblas,hipblaslt}"/*$arch*"
    done
}

# Named after its recipe, so that a changed recipe gets a new root.
root_folder() {
    local recipe
    recipe=$({ echo "$BASE_PACKAGES" && install_commands "$2" && exclusions; } | sha256sum)
    echo "$1/rocm$2-${recipe:0:8}"
}

ensure_host_tools() {
    local missing=()
    command -v bwrap >/dev/null || missing+=(bubblewrap)
    if [[ ! -d $1 ]]; then
        command -v mmdebstrap >/dev/null || missing+=(mmdebstrap)
        [[ -e /usr/share/keyrings/debian-archive-keyring.gpg ]] || missing+=(debian-archive-keyring)
        ((EUID == 0)) || command -v newuidmap >/dev/null || missing+=(uidmap)
    fi
    ((${#missing[@]})) || return 0
    command -v apt-get >/dev/null || die "install ${missing[*]} with your package manager, then run this again"
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    say "installing ${missing[*]} on this machine with apt-get (under 20 MB)"
    {
        # An unrelated source that cannot be reached must not stop us; the install decides.
        "${as_root[@]}" apt-get update -qq || true
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
    } </dev/null >&2 || die "could not install ${missing[*]}; install them, then run this again"
}

announce() {
    local contents='ROCm 6 and MIGraphX from Debian sid' download=750 disk=3
    [[ $2 == 7 ]] && contents='ROCm 7 from Debian experimental' download=700 disk=3
    say "setting up $contents, once, in $1"
    say "this downloads about $download MB and takes about $disk GB on disk; delete the folder to undo it"
}

# Keeps the whole log and shows a line for each stage and each 25 packages.
show_progress() {
    tee "$1" | awk '
        function show(text) { print "with-rocm:   " text; fflush() }
        /^I: (running|installing|downloading|extracting|creating|cleaning)/ { show(substr($0, 4, 60)) }
        /^Need to get|^Fetched/ { show($0) }
        /^Get:/ && ++fetched % 25 == 0 { show("downloaded " fetched " files") }
        /^Unpacking / && ++unpacked % 25 == 0 { show("unpacked " unpacked " packages") }' >&2
}

# The root appears under its name only when it is whole; an interrupted set-up leaves just
# ROOT.partial, which the next one removes. mmdebstrap writes a tar stream, not a folder, so
# that the files belong to the caller and none of its mounts can be left inside the cache.
build_root() {
    local root=$1 partial=$1.partial log=$1.log
    announce "$root" "$2"
    rm -rf "$partial"
    mkdir "$partial"
    # shellcheck disable=SC2016 # The hook's variables belong to mmdebstrap's shell.
    {
        INSTALL=$(install_commands "$2") mmdebstrap --verbose --variant=apt --format=tar \
            --include="$BASE_PACKAGES" --aptopt='Acquire::Check-Valid-Until "false"' \
            --aptopt='Acquire::Retries "5"' --dpkgopt="$(exclusions)" --dpkgopt=force-unsafe-io \
            --customize-hook='chroot "$1" sh -c "$INSTALL"' sid - </dev/null |
            tar -x -C "$partial" --no-same-owner --exclude=./dev
    } 2>&1 | show_progress "$log" || {
        tail -n 15 "$log" >&2
        die "the set-up failed; $log has the details. Running this again starts it afresh"
    }
    mv "$partial" "$root"
    say "installed $(dpkg-query --admindir="$root/var/lib/dpkg" -W -f '${Package} ${Version}, ' \
        libamdhip64-dev libmiopen-dev migraphx 2>/dev/null | sed 's/, $//')"
}

ensure_root() {
    local root=$1
    [[ -d $root ]] && command -v bwrap >/dev/null && return
    mkdir -p "$(dirname "$root")" || die "cannot create the cache; set WITH_ROCM_CACHE to a writable folder"
    # One lock for all roots: two set-ups would also collide in the host's apt-get.
    (
        flock -n 9 || { say "waiting for another set-up to finish" && flock 9; }
        ensure_host_tools "$root"
        [[ -d $root ]] || build_root "$root" "$2"
    ) 9>"$(dirname "$root")/lock"
}

# Adds the further packages to a root. An interrupted run leaves no mark, and the next one finishes it.
ensure_further_packages() {
    local root=$1 packages mark log=$1.further.log
    packages=$(further_packages "$2" | xargs)
    mark=$root/further-$(sha256sum <<<"$packages" | cut -c 1-8)
    [[ -e $mark ]] && return
    (
        flock 9
        [[ -e $mark ]] && exit
        say "adding to the root, once: ${packages% --*}"
        local apt='apt-get -o APT::Sandbox::User=root -q' as_root=()
        ((EUID == 0)) || as_root=(--unshare-user --uid 0 --gid 0)
        bwrap "${as_root[@]}" --bind "$root" / --dev /dev --proc /proc --tmpfs /tmp --chdir / \
            --ro-bind-try /etc/resolv.conf{,} --ro-bind-try /etc/hosts{,} --unsetenv TMPDIR \
            --setenv PATH /usr/sbin:/usr/bin --setenv DEBIAN_FRONTEND noninteractive sh -c \
            "dpkg --configure -a; $apt update && $apt install -y --no-install-recommends $packages && $apt clean" \
            </dev/null 2>&1 | show_progress "$log" && touch "$mark"
    ) 9>"$(dirname "$root")/lock" || die "the packages could not be added; $log has the details"
}
