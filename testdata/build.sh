#!/usr/bin/env bash
# Rebuilds every prebuilt guest from its source. With --check, changes nothing, and fails if a
# committed guest differs from what its source gives.
#
# Needs Debian 12's g++-powerpc-linux-gnu, gcc-powerpc64-linux-gnu, gcc-i686-linux-gnu and x86-64
# GCC (GCC 12.2, binutils 2.40). Other versions make working guests, but not the same bytes.
set -euo pipefail

mode=$*
case "$mode" in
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
    -O2 -fno-unroll-loops -g -Wall -Wextra -Werror
    -ffreestanding -nostdlib -static -fno-pie -no-pie -Iprofiler/include
    -fno-exceptions -fno-asynchronous-unwind-tables -fno-stack-protector
    # The demos show what a misaligned loop costs, so loops fall where they will within a function.
    -fno-align-loops -fno-align-jumps -falign-functions=32
    # Nothing about this machine or folder may reach the file.
    "-ffile-prefix-map=$PWD=." -gno-record-gcc-switches -fno-ident
    "-Wl,--build-id=none,-z,max-page-size=4096,-z,noseparate-code,-z,norelro"
)

status=0

# build GUEST SOURCE COMPILER [FLAG...]
build() {
    local guest=$1 source=$2 compiler=$3
    shift 3
    "$compiler" "${flags[@]}" "-ffile-prefix-map=$("$compiler" -print-file-name=include)=include" \
        "$@" -o "$scratch/guest" "$source"
    keep "$scratch/guest" "$guest" "$source"
}

# keep BUILT GUEST SOURCE
keep() {
    local built=$1 guest=$2 source=$3
    if cmp -s "$built" "$guest"; then
        return
    elif [[ $mode == --check ]]; then
        echo "$guest does not match $source: run testdata/build.sh" >&2
        status=1
    else
        install -D -m 644 "$built" "$guest"
        echo "built $guest"
    fi
}

for source in profiler/demos/*.c testdata/*.cpp; do
    build "${source%.*}.elf" "$source" powerpc-linux-gnu-gcc -mcpu=7450
done
for source in profiler/demos/*.c testdata/remedies.c testdata/stand-in.c; do
    build "${source%.*}-i386.elf" "$source" i686-linux-gnu-gcc -march=core2 -fcf-protection=none
done
build testdata/stand-in.elf testdata/stand-in.c powerpc-linux-gnu-gcc -mcpu=7450
build testdata/stand-in-stripped.elf testdata/stand-in.c powerpc-linux-gnu-gcc -mcpu=7450 -s
for abi in elfv1 elfv2; do
    build "testdata/calls64-$abi.elf" testdata/calls64.c powerpc64-linux-gnu-gcc -mcpu=970 "-mabi=$abi"
done
build testdata/stalls-i386.elf testdata/stalls.S i686-linux-gnu-gcc -g0
build testdata/x86-32.elf testdata/x86.S i686-linux-gnu-gcc -g0
build testdata/x86-64.elf testdata/x86.S x86_64-linux-gnu-gcc -g0 -Wl,-pie,--no-dynamic-linker
nic=profiler/demos/driver/nic
for variant in :-UFIXED -fixed:-DFIXED; do
    build "$nic${variant%:*}.o" $nic.c powerpc-linux-gnu-gcc -c -mcpu=7450 "${variant#*:}"
    build "$nic${variant%:*}-i386.o" $nic.c i686-linux-gnu-gcc -c -march=core2 -fcf-protection=none "${variant#*:}"
done
probe=testdata/replay/probe
build $probe-ppc32.o $probe.c powerpc-linux-gnu-gcc -c -mcpu=7450
for abi in elfv1 elfv2; do
    build $probe-$abi.o $probe.c powerpc64-linux-gnu-gcc -c -mcpu=970 "-mabi=$abi"
done
build $probe-i386.o $probe.c i686-linux-gnu-gcc -c -march=core2 -fcf-protection=none
build $probe-regparm.o $probe.c i686-linux-gnu-gcc -c -march=core2 -fcf-protection=none -mregparm=3
build $probe-x86_64.o $probe.c x86_64-linux-gnu-gcc -c -march=core2 -fcf-protection=none -mcmodel=kernel
for level in O0 O2; do
    build testdata/replay/faulty-$level.o testdata/replay/faulty.c powerpc-linux-gnu-gcc -c -mcpu=7450 "-$level"
done
build testdata/replay/library-ppc32.o testdata/replay/library.cpp powerpc-linux-gnu-gcc -c -mcpu=7450
module=testdata/replay/module
build $module-ppc32.o $module.c powerpc-linux-gnu-gcc -c -mcpu=7450 -fstack-protector-all
build $module-elfv1.o $module.c powerpc64-linux-gnu-gcc -c -mcpu=970 -gdwarf-4
build $module-i386.o $module.c i686-linux-gnu-gcc -c -march=core2 -fcf-protection=none -mregparm=3
build $module-x86_64.o $module.c x86_64-linux-gnu-gcc -c -march=core2 -fcf-protection=none -mcmodel=kernel \
    -fstack-protector-all -pg -mfentry
# GCC writes the working folder into BTF, whatever the prefix map says, and variables in no fixed order.
PWD=/proc/self/cwd build $module-btf.o $module.c x86_64-linux-gnu-gcc -c -g0 -gbtf -DTYPES_ONLY
routines=sim/src/os/routines
for variant in kernel:-DKERNEL program:-UKERNEL; do
    build "$routines/i386-${variant%:*}.elf" $routines/x86.S i686-linux-gnu-gcc -g0 -Wl,-e,memcpy "${variant#*:}"
    build "$routines/x86_64-${variant%:*}.elf" $routines/x86.S x86_64-linux-gnu-gcc -g0 -Wl,-e,memcpy "${variant#*:}"
done
build $routines/i386-regparm.elf $routines/x86.S i686-linux-gnu-gcc -g0 -Wl,-e,memcpy -DKERNEL -DREGPARM
# shellcheck source=testdata/objects/build.sh
source testdata/objects/build.sh
# shellcheck source=testdata/kexts/build.sh
source testdata/kexts/build.sh
# shellcheck source=testdata/darwin/build.sh
source testdata/darwin/build.sh
exit "$status"
