# Stubs for the commands of the docs that would take too long or need a cluster.

# In a dry block, tfx parses its flags and stops.
tfx() { command tfx "$@" ${DRY:+--help}; }

# The targets must exist.
make() { command make -n -C "$ROOT" "$@"; }

# A package must come from this module's repository. .ci/python installs it.
pip() { [ "$*" = "install git+https://$(sed -n 's/^module //p' "$ROOT/go.mod")" ]; }

# "go run ./cmd/tfx" runs. Otherwise the packages must exist, a program must have a test,
# and so must each alternative of a -run, -bench or -fuzz.
go() {
  [ "$1 $2" != 'mod init' ] || return 0
  if [ "$1 $2" = 'run ./cmd/tfx' ]; then
    shift 2
    tfx "$@"
    return
  fi
  module=$(sed -n 's/^module //p' "$ROOT/go.mod") folder= names= previous=
  for word; do
    case $previous in -run | -bench | -fuzz) names="$names $(echo "${word%%/*}" | tr -d '^$()' | tr '|' ' ')" ;; esac
    case $word in ./* | "$module"*) word=${word%@*} word=${word%...} folder=$ROOT/${word#"$module"} && ls "$folder" || return ;; esac
    previous=$word
  done
  [ -n "$folder" ] || { echo "go $*: no package of tfx"; return 1; }
  [ "$1" != run ] || ls "$folder/main_test.go" || return
  for name in $names; do
    grep -rqE --include='*_test.go' "^func [A-Za-z]*$name" "$folder" || { echo "go $*: nothing matches $name"; return 1; }
  done
}

# A launcher runs its command once, with no MPI, so only dry.
mpirun() {
  while [ "${1#-}" != "$1" ]; do shift 2; done
  (DRY=dry && "$@")
}

srun() {
  while [ "${1#--}" != "$1" ]; do shift; done
  case " $* " in *' --mpi '*) (DRY=dry && "$@") ;; *) "$@" ;; esac
}

# sbatch runs the command of --wrap, or each task of a script, at once.
sbatch() {
  for word; do job=$word; done
  case " $* " in *' --wrap '*) eval "$job"; return ;; esac
  last=$(sed -n 's/^#SBATCH.*--array=0-\([0-9]*\).*/\1/p' "$job")
  SLURM_ARRAY_TASK_ID=0 SLURM_CPUS_PER_TASK=1
  while [ $SLURM_ARRAY_TASK_ID -le "${last:-0}" ]; do
    (. "./$job") >&2 || return
    SLURM_ARRAY_TASK_ID=$((SLURM_ARRAY_TASK_ID + 1))
  done
  echo 1
}
