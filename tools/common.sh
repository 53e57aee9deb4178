# Shared by the scripts in this folder. Source it.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${JAXCHECK_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/jaxcheck}
RSCRIPT=${RSCRIPT:-Rscript}

# Every installer sees PyPI as it was on this day, so that no release can turn a test red.
AS_OF=${JAXCHECK_AS_OF:-$(grep -Eom 1 '[0-9-]{10}' "$ROOT/inst/python/jaxcheck/envs/tested.txt")}
if [ "$AS_OF" = newest ]; then
  AS_OF="newest on $(date +%F)"
else
  export UV_EXCLUDE_NEWER=${AS_OF}T00:00:00Z PIP_UPLOADED_PRIOR_TO=${AS_OF}T00:00:00Z
fi

# Packages built for one R do not load in another, so each R gets its own library.
r_library() {
  echo "$CACHE/r-$("$RSCRIPT" --vanilla -e 'cat(R.home(), R.version.string)' | cksum | cut -d' ' -f1)"
}

# reticulate before 1.33 cannot start Python 3.12, so each R may need its own environment.
newest_python_for_r() {
  R_LIBS="$(r_library):${R_LIBS:-}" "$RSCRIPT" -e \
    'v <- packageVersion("reticulate"); cat(if (v < "1.33") 11 else if (v < "1.40") 12 else 13)'
}

# Points R at an empty CRAN in this folder, so that no result depends on CRAN's servers.
use_empty_cran() {
  mkdir -p "$1/src/contrib" "$1/web/packages"
  touch "$1/src/contrib/PACKAGES"
  "$RSCRIPT" -e 'saveRDS(cbind(Package = "none", Maintainer = "none", URL = ""), commandArgs(TRUE))' "$1/web/packages/packages.rds"
  echo "options(repos = stats::setNames(rep('file://$1', 4), c('CRAN', 'BioCsoft', 'BioCann', 'BioCexp')))" >"$1/profile"
  export R_PROFILE_USER=$1/profile R_CRAN_WEB=file://$1
}
