# Shared by the scripts in this folder. Source it.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${JAXCHECK_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/jaxcheck}
RSCRIPT=${RSCRIPT:-Rscript}

# Packages built for one R do not load in another, so each R gets its own library.
r_library() {
  echo "$CACHE/r-$("$RSCRIPT" --vanilla -e 'cat(R.home(), R.version.string)' | cksum | cut -d' ' -f1)"
}

# reticulate before 1.33 cannot start Python 3.12, so each R may need its own environment.
newest_python_for_r() {
  R_LIBS="$(r_library):${R_LIBS:-}" "$RSCRIPT" -e \
    'v <- packageVersion("reticulate"); cat(if (v < "1.33") 11 else if (v < "1.40") 12 else 13)'
}
