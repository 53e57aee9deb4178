# R and keras3, with JAX for the GPU, checked when it is built and again when it starts.
# From the root of a jaxcheck checkout:
#   docker build -f inst/docker/Dockerfile -t r-keras .
#   docker run --gpus all r-keras
FROM debian:bookworm

RUN apt-get update && apt-get install -y --no-install-recommends \
    ca-certificates libpython3.11 python3-venv r-base-dev \
    r-cran-cli r-cran-jsonlite r-cran-processx r-cran-reticulate
# This also replaces Debian's old reticulate with the one that keras3 needs.
RUN Rscript -e 'if (!requireNamespace("keras3")) install.packages("keras3", repos = "https://cloud.r-project.org")' \
    -e 'library(keras3)'

COPY . /src/jaxcheck
RUN R CMD INSTALL /src/jaxcheck

# A build has no GPU, so name the machine that the image is for. Python and NumPy are chosen to suit reticulate.
RUN PIP_NO_CACHE_DIR=1 Rscript -e 'jaxcheck::build_environment("/opt/keras", backend = "jax", target_gpu = "A100", target_driver = "535", ask = FALSE)'
ENV RETICULATE_PYTHON=/opt/keras/bin/python
ENV KERAS_BACKEND=jax

# Add your own steps here. If one of them spoils the image, the build stops at this line.
RUN Rscript -e 'jaxcheck::diagnose(target_gpu = "A100", target_driver = "535", error_on = "error")'

# Stop at once if the container was started without its GPU. Add your own work after `&&`.
CMD Rscript -e 'jaxcheck::diagnose(expect = "gpu", error_on = "error")'
