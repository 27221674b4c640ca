# shellcheck shell=bash
# Installs what tests and benchmarks need beside Rust. Sourced from the project's root.

tools=$PWD/target/tools

# Debian keeps PostgreSQL's server programs, and PgBouncer, off a user's PATH.
add_postgres_to_path() {
    for folder in /usr/lib/postgresql/*/bin; do PATH=$folder:$PATH; done
    PATH=$PATH:/usr/sbin
}

# need COMMAND:PACKAGE...: installs, in one go, the Debian packages of the commands that are missing.
need() {
    local pair missing=() as_root=()
    add_postgres_to_path
    for pair in "$@"; do command -v "${pair%%:*}" > /dev/null || missing+=("${pair#*:}"); done
    [ ${#missing[@]} -gt 0 ] || return 0
    if ! command -v apt-get > /dev/null; then
        echo "Please install what these Debian packages provide: ${missing[*]}" >&2
        exit 1
    fi
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" > /dev/null
    add_postgres_to_path
}

# need_test_tools [COMMAND:PACKAGE...]
need_test_tools() {
    need xmllint:libxml2-utils xmlsec1:xmlsec1 openssl:openssl zbarimg:zbar-tools pdftotext:poppler-utils \
        chromium:chromium curl:curl jq:jq \
        chromedriver:chromium-driver promtool:prometheus initdb:postgresql redis-server:redis-server \
        pgbouncer:pgbouncer "$@"
}

# Sets SLUZA_SDK_PYTHON to a Python with ksef2, which needs 3.12 or newer. Fails if there is no way to get one.
need_sdk() {
    local environment=$tools/sdk python
    if ! cmp -s tests/sdk/requirements.txt "$environment/requirements.txt"; then
        rm -rf "$environment"
        python=$(command -v python3.14 python3.13 python3.12 | head -n 1) || true
        if [ -z "$python" ] || ! "$python" -m venv "$environment" 2> /dev/null; then
            command -v micromamba > /dev/null || return 1
            rm -rf "$environment"
            micromamba create -q -y -p "$environment" -c conda-forge python=3.12 pip > /dev/null || exit 1
        fi
        "$environment/bin/python" -m pip install -q -r tests/sdk/requirements.txt || exit 1
        cp tests/sdk/requirements.txt "$environment/"
    fi
    export SLUZA_SDK_PYTHON=$environment/bin/python
}

# Sets SLUZA_VERAPDF to the folder of an environment with veraPDF and its Java. Fails if there is no way to get one.
need_verapdf() {
    if [ ! -x "$tools/verapdf/bin/verapdf" ]; then
        command -v micromamba > /dev/null || return 1
        micromamba create -q -y -p "$tools/verapdf" -c conda-forge verapdf > /dev/null || exit 1
    fi
    export SLUZA_VERAPDF=$tools/verapdf
}

# Sets SLUZA_VALKEY to Valkey's server. Fails if there is no way to get one.
need_valkey() {
    SLUZA_VALKEY=$(command -v valkey-server) || SLUZA_VALKEY=$tools/valkey/bin/valkey-server
    if [ ! -x "$SLUZA_VALKEY" ]; then
        command -v micromamba > /dev/null || return 1
        micromamba create -q -y -p "$tools/valkey" -c conda-forge valkey-server > /dev/null || exit 1
    fi
    export SLUZA_VALKEY
}

# Sets SLUZA_NODE_MODULES to the packages of tests/clients.
need_node_modules() {
    need node:nodejs npm:npm
    if ! cmp -s tests/clients/package.json "$tools/node/installed.json"; then
        mkdir -p "$tools/node"
        cp tests/clients/package.json "$tools/node/"
        npm install --silent --no-audit --no-fund --prefix "$tools/node" || exit 1
        cp tests/clients/package.json "$tools/node/installed.json"
    fi
    export SLUZA_NODE_MODULES=$tools/node/node_modules
}

# need_released [PROFILE]: builds version 0.1.0 from the history, and sets SLUZA_RELEASED to its binary.
need_released() {
    local copy=$tools/released profile=${1:-dev}
    [ -d "$copy" ] || git archive --prefix=released/ 92d9e21 | { mkdir -p "$tools" && tar -x -C "$tools"; }
    (cd "$copy" && cargo build --locked --profile "$profile") || exit 1
    export SLUZA_RELEASED=$copy/target/${profile/dev/debug}/sluza
}
