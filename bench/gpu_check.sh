#!/usr/bin/env bash
# Checks tfx on this machine's first GPU, within 8 minutes. It is the script run in the
# folder that make gpu-check makes, and passes its arguments to gpu_race.py.
#
# It needs NVIDIA's driver, and python3 with PyTorch. It uses JAX's CUDA plugin and
# compute-sanitizer if they are there. The logs go to the folder $OUT, or a new one.
set -u
here=$(cd "$(dirname "$0")" && pwd)
out=${OUT:-$(mktemp -d)}
logs=$(mktemp -d)
bin=$(mktemp -d)
tar -xzf "$here/binaries.tar.gz" -C "$bin" || exit
export TFX_TEST_CUDA=${TFX_TEST_CUDA:-gpu} GOPJRT_CUDA_CHECKS=0 PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1

# in_package prints the files that match a pattern within a Python package.
in_package() {
  python3 -c 'import glob, importlib, sys
for folder in importlib.import_module(sys.argv[1]).__path__:
    for file in glob.glob(folder + "/" + sys.argv[2]): print(file)' "$@" 2>/dev/null
}

# PyTorch's copy of cuBLAS, from pip or from conda, comes first, so that both race with the same one.
conda=$(python3 -c 'import glob, sys; print(*glob.glob(sys.prefix + "/targets/*/lib"), sep="\n")')
LD_LIBRARY_PATH=$(printf '%s\n' "$(in_package nvidia '*/lib')" "$conda" "${LD_LIBRARY_PATH:-}" /usr/local/cuda/lib64 | grep . | paste -sd :)
export LD_LIBRARY_PATH PATH=$PATH:/usr/local/cuda/bin
# NVIDIA's containers set this, and PyTorch would then round float32 to TF32.
unset TORCH_ALLOW_TF32_CUBLAS_OVERRIDE
"$bin/tfx" version
"$bin/tfx" einsum --device cuda 'i,i->' '[1,2]' '[3,4]' || exit

# check NAME SECONDS COMMAND... runs a command, and notes how it went.
check() {
  local name=$1 limit=$2 start=$SECONDS verdict=ok
  timeout -k 5 "$limit" "${@:3}" >"$logs/$name" 2>&1
  case $? in
    0) grep -q 'no tests to run' "$logs/$name" && verdict='FAILED, found no test' ;;
    124 | 137) verdict='FAILED, out of time' ;;
    *) verdict=FAILED ;;
  esac
  printf '%-12s %s (%d s)\n' "$name" "$verdict" $((SECONDS - start)) >>"$logs/.summary"
}
not_run() { printf '%-12s not run: %s\n' "$1" "$2" >>"$logs/.summary"; }

# These spend most of their time compiling kernels on the host, so they go side by side.
tests=("$bin/cuda.test" -test.v)
for route in fastest blas tiled; do
  check $route 240 "${tests[@]}" -test.run "TestConformance/$route" &
done
check functions 240 "${tests[@]}" -test.run 'TestFunctions|TestCasts' &
check others 240 "${tests[@]}" -test.skip 'TestConformance|TestFunctions|TestCasts' &
check gorgonia 240 "$bin/gorgonia.test" -test.v -test.short -test.run Gorgonia &

plugin=${TFX_PJRT_PLUGIN:-$(in_package jax_plugins '*/xla_cuda_plugin.so' | head -n 1)}
if [ -n "$plugin" ]; then
  TFX_PJRT_PLUGIN=$plugin check pjrt 240 "$bin/pjrt.test" -test.v -test.short -test.run '^TestPlugin$' &
else
  not_run pjrt 'JAX has no CUDA plugin here, and TFX_PJRT_PLUGIN is not set'
fi

if command -v compute-sanitizer >/dev/null; then
  # One test asks for too much memory on purpose, which would count as an error.
  sanitizer=(compute-sanitizer --error-exitcode 1 --report-api-errors no)
  for route in blas tiled; do
    check "memcheck-$route" 240 "${sanitizer[@]}" --padding 64 "${tests[@]}" -test.short -test.run "TestConformance/$route" &
  done
  check memcheck 240 "${sanitizer[@]}" --padding 64 --leak-check full "${tests[@]}" -test.run 'TestRoutes|TestPermutations|TestExtremes|TestResidency' &
  for tool in racecheck synccheck; do
    check $tool 240 "${sanitizer[@]}" --tool $tool --kernel-name kne=tfx "${tests[@]}" -test.run 'TestRoutes|TestPermutations' &
  done
else
  not_run sanitizer 'there is no compute-sanitizer'
fi
wait
if grep -q 'the GPU has only' "$logs/others"; then
  not_run huge 'indices past 2^31 need 10 GiB of free memory'
fi

check race 170 python3 "$here/gpu_race.py" --tfx "$bin/tfx" "$@"
check routes 40 "$bin/cuda.test" -test.run '^$' -test.bench Routes -test.benchtime 20ms

tail -n +1 "$logs"/* >"$out/gpu-check.log"
cat "$logs/race"
for name in $(awk '/FAILED/ && $1 != "race" {print $1}' "$logs/.summary"); do
  echo "== $name"
  grep -vE '^ *(=== |--- PASS|--- SKIP)' "$logs/$name" | head -n 12 | cut -c 1-200
done
echo
cat "$logs/.summary"
echo "The whole log is $out/gpu-check.log"
! grep -q FAILED "$logs/.summary"
status=$?
rm -r "$logs"
exit $status
