# Cuts a runner's checkout of the tree $1 down to a lane's inputs, in a repository of only those.
# $2 says how many of the tree's entries, in git's order, to keep and to drop in turn.
# $3 is the new commit, without its first line.
tree=$1 commit=$3
read -r -a counts <<<"$2"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# actions/checkout may have unpacked an archive.
[ -e .git ] || { git init --quiet && git add --all --force && git write-tree >/dev/null; }
git ls-tree -r -z "$tree" >"$scratch/all"
place=-1 left=0
while IFS= read -r -d '' entry; do
    while ((left == 0)); do place=$((place + 1)) left=${counts[place]}; done
    left=$((left - 1))
    if ((place % 2 == 0)); then
        printf '%s\0' "$entry"
    elif [[ $entry == 160000* ]]; then
        rm -rf "./${entry#*$'\t'}" # git leaves a submodule's files alone.
    fi
done <"$scratch/all" >"$scratch/kept"
GIT_INDEX_FILE=$scratch/index git update-index -z --index-info <"$scratch/kept"
kept=$(GIT_INDEX_FILE=$scratch/index git write-tree)
git read-tree --reset -u "$kept"
head=$(printf 'tree %s\n%s' "$kept" "$commit" | git hash-object -w -t commit --stdin)

# Of the old repository, keep only what the inputs' submodules and LFS files need.
git pack-objects --quiet --revs --window=0 --stdout <<<"$head" >"$scratch/pack"
origin=$(git config remote.origin.url || true)
[ ! -d .git/modules ] || mv .git/modules "$scratch"
rm -rf .git
git init --quiet --template=
[ ! -d "$scratch/modules" ] || mv "$scratch/modules" .git
[ -z "$origin" ] || git remote add origin "$origin"
git index-pack --stdin <"$scratch/pack" >/dev/null
git update-ref --no-deref HEAD "$head"
git reset --quiet
