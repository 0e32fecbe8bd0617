# shellcheck shell=bash
# Gets a machine ready: system packages, Rust and the gate's binary. Source it from the repository's root.

# Servers live in sbin, which Debian leaves off a user's PATH.
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin:${CARGO_HOME:-${HOME:-}/.cargo}/bin

say() { printf '%s\n' "$*" >&2; }

die() {
    say "error: $*"
    exit 1
}

# need_count FLAG VALUE
need_count() {
    [[ $2 =~ ^[1-9][0-9]{0,7}$ ]] || die "$1 takes a whole number above 0, not '$2'"
}

# Debian puts PHP's version in the name.
find_php_fpm() {
    command -v php-fpm || compgen -G '/usr/sbin/php-fpm[0-9]*' | sort -V | tail -n 1 | grep .
}

# Debian builds Nginx's modules apart.
find_nginx_modules() {
    nginx -V 2>&1 | grep -oP -- '--modules-path=\K\S+'
}

find_libfuzzer() {
    compgen -G "/usr/lib/llvm-*/lib/clang/*/lib/linux/libclang_rt.fuzzer-$(uname -m).a" | sort -V | tail -n 1 | grep .
}

# Looks for what a Debian package provides, so that a copy from anywhere else will do.
is_installed() {
    case $1 in
        apache2-utils) command -v ab ;;
        build-essential) command -v cc && command -v make ;;
        chromium-driver) command -v chromedriver ;;
        dpkg-dev) command -v dpkg-shlibdeps ;;
        libclang-rt-dev) find_libfuzzer ;;
        libnginx-mod-http-lua) [[ -e $(find_nginx_modules)/ngx_http_lua_module.so ]] ;;
        lua-nginx-redis) [[ -e /usr/share/lua/5.1/nginx/redis.lua ]] ;;
        lua-check) command -v luacheck ;;
        mariadb-server) command -v mariadbd && command -v mariadb-install-db && command -v mariadb ;;
        php-cli) command -v php ;;
        php-fpm) find_php_fpm ;;
        php-mysql) [[ $("$(find_php_fpm)" -m) == *pdo_mysql* ]] ;;
        php-redis) [[ $("$(find_php_fpm)" -m) == *redis* ]] ;;
        procps) command -v pgrep ;;
        prometheus) command -v promtool ;;
        util-linux) command -v taskset ;;
        *) command -v "$1" ;;
    esac &>/dev/null
}

# need_packages PACKAGE...: installs those that are missing, or names them where it cannot.
need_packages() {
    local package missing=() as_root=()
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    command -v apt-get >/dev/null || die "please install your system's equivalents of: ${missing[*]}"
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "please run this as root first: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "Installing with apt-get: ${missing[*]}"
    say "(apt may also start a server's system service. This script runs its own copies and leaves those alone.)"
    "${as_root[@]}" apt-get update -qq >&2 || say "Some package lists are out of date. Trying anyway."
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}" >&2 || die "could not install: ${missing[*]}"
}

need_rust() {
    command -v cargo >/dev/null || die "Rust is missing: see https://rustup.rs"
}

# Sets $gate to an optimised build, or to $GATE_BIN if that is set.
build_gate() {
    gate=${GATE_BIN:-}
    if [[ -z $gate ]]; then
        need_rust
        say "Building stockgate. The first time takes a few minutes."
        cargo build --release --locked
        gate=${CARGO_TARGET_DIR:-target}/release/stockgate
    fi
    [[ -x $gate ]] || die "$gate is not a program"
    gate=$(realpath "$gate")
}
