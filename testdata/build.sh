#!/usr/bin/env bash
# Rebuilds every prebuilt guest from its source. With --check, changes nothing, and fails if a
# committed guest differs from what its source gives.
#
# Needs Debian 12's gcc-powerpc-linux-gnu and g++-powerpc-linux-gnu (GCC 12.2, binutils 2.40).
# Other versions make working guests, but not the same bytes.
set -euo pipefail

case "$*" in
"" | --check) ;;
*)
    echo "usage: $0 [--check]" >&2
    exit 2
    ;;
esac

cd -P "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

flags=(
    -O2 -fno-unroll-loops -g -mcpu=7450 -Wall -Wextra -Werror
    -ffreestanding -nostdlib -static -fno-pie -no-pie
    -fno-exceptions -fno-asynchronous-unwind-tables -fno-stack-protector
    # The demos show what a misaligned loop costs, so loops fall where they will within a function.
    -fno-align-loops -fno-align-jumps -falign-functions=32
    # Nothing about this machine or folder may reach the file.
    "-ffile-prefix-map=$(powerpc-linux-gnu-gcc -print-file-name=include)=include"
    "-ffile-prefix-map=$PWD=." -gno-record-gcc-switches -fno-ident
    "-Wl,--build-id=none,-z,max-page-size=4096,-z,noseparate-code,-z,norelro"
)

status=0
for source in profiler/demos/*.c testdata/*.cpp; do
    guest=${source%.*}.elf
    powerpc-linux-gnu-gcc "${flags[@]}" -o "$scratch/guest" "$source"
    if cmp -s "$scratch/guest" "$guest"; then
        continue
    elif [[ $* == --check ]]; then
        echo "$guest does not match $source: run testdata/build.sh" >&2
        status=1
    else
        install -m 644 "$scratch/guest" "$guest"
        echo "built $guest"
    fi
done
exit "$status"
