#!/usr/bin/env bash
# Uses the crates as a stranger would: from a git URL and from their packages, in a crate outside
# the checkout whose only code is the README's first pipeline. Takes a folder to build in.
set -euo pipefail
checkout=$PWD
export CARGO_TARGET_DIR=$1/outside
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Takes the dependency's name, its source, and any more arguments for cargo.
run_first_pipeline() {
  local name=$1 source=$2
  rm -rf "$scratch/first" && mkdir -p "$scratch/first/src"
  printf '[package]\nname = "first"\nedition = "2024"\n[dependencies]\n%s = { package = "rdd-runtime", %s }\n' \
    "$name" "$source" >"$scratch/first/Cargo.toml"
  awk '/^```rust/ { inside = 1; next } inside && /^```/ { exit } inside' README.md |
    sed "s/rdd_runtime/${name//-/_}/" >"$scratch/first/src/main.rs"
  cp Cargo.lock "$scratch/first"
  (cd "$scratch/first" && cargo run --quiet "${@:3}") | tee "$scratch/printed"
  grep -qE '^\[\(".+", [0-9]+\), ' "$scratch/printed"
}

# Takes the arguments for `cargo install`.
install_examples() {
  cargo install --quiet --debug --force --root "$scratch/installed" "$@"
  [[ $("$scratch/installed/bin/rdd-examples" wordcount --top 1) == $'20\tthe' ]]
}

git clone --quiet "$checkout" "$scratch/repository"
run_first_pipeline rdd-runtime "git = \"file://$scratch/repository\""
run_first_pipeline renamed "git = \"file://$scratch/repository\""
install_examples --locked --git "file://$scratch/repository" rdd-examples

# The packages name each other as on a registry, so each is patched in.
patches=()
for crate in rdd-macros rdd-runtime rdd-examples rdd-launch; do
  cargo package --quiet --no-verify --allow-dirty --exclude-lockfile --package "$crate"
  mkdir "$scratch/$crate"
  tar -xzf "$CARGO_TARGET_DIR/package/$crate"-*.crate -C "$scratch/$crate" --strip-components=1
  [[ -s $scratch/$crate/LICENSE-MIT && -s $scratch/$crate/README.md ]]
done
for crate in rdd-macros rdd-runtime; do
  patches+=(--config "patch.crates-io.$crate.path = \"$scratch/$crate\"")
done
run_first_pipeline rdd-runtime 'version = "0.1"' "${patches[@]}"
run_first_pipeline renamed 'version = "0.1"' "${patches[@]}"
install_examples --path "$scratch/rdd-examples" "${patches[@]}"
