#!/usr/bin/env bash
# Install a wheel and the committed tree, with pip and with pipx, outside the checkout. Then run the main job from each,
# with the install and the home folder read-only.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
python=$checkout/.venv/bin/python
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
cd "$work"
mkdir home tmp data
cp "$checkout"/testdata/cohort.{bed,bim,fam} data
"$python" -m pip wheel --quiet --no-deps --wheel-dir . "$checkout"

# Root would write to read-only folders regardless.
obeying=()
if [ "$(id -u)" = 0 ]; then obeying=(setpriv --bounding-set -dac_override --inh-caps -dac_override); fi

check() {
    local prefix=$work/$1
    test -s "$prefix/share/man/man1/popstruct-run.1"
    test -s "$(find "$prefix" -path '*/share/bash-completion/completions/popstruct')"
    chmod -R a-w "$prefix" home data
    if "${obeying[@]}" touch home/probe 2> /dev/null; then echo "home is not read-only" >&2; exit 1; fi
    "${obeying[@]}" env -i HOME="$work/home" TMPDIR="$work/tmp" \
        "$prefix/bin/popstruct" run --bfile data/cohort --out "$1" --quiet
    grep -q '^map.2' "$1.summary.tsv"
    test -s "$1.report.html"
    env _POPSTRUCT_COMPLETE=complete_bash COMP_WORDS='popstruct ld-' COMP_CWORD=1 "$prefix/bin/popstruct" |
        grep -qx ld-prune
    echo "$1: installs and runs"
}

for source in wheel git; do
    if [ $source = wheel ]; then package=$(echo "$work"/*.whl); else package=git+file://$checkout; fi
    "$python" -m venv "pip-$source"
    "pip-$source/bin/pip" install --quiet --no-compile "$package"
    check "pip-$source"
    prefix=$work/pipx-$source
    PIPX_HOME=$prefix PIPX_BIN_DIR=$prefix/bin PIPX_MAN_DIR=$prefix/share/man PATH=$prefix/bin:$PATH \
        "$python" -m pipx install --quiet --pip-args=--no-compile "$package"
    check "pipx-$source"
done
