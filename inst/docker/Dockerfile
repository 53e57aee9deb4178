# R with JAX for the GPU, checked when it is built and again when it starts.
# From the root of a jaxcheck checkout:
#   docker build -f inst/docker/Dockerfile -t r-jax .
#   docker run --gpus all r-jax
FROM debian:bookworm

RUN apt-get update && apt-get install -y --no-install-recommends \
    ca-certificates libpython3.11 python3-venv \
    r-cran-cli r-cran-jsonlite r-cran-processx r-cran-reticulate
# Debian 12's reticulate cannot convert NumPy 2 arrays. With a newer one, drop that pin.
RUN python3 -m venv /opt/jax && \
    /opt/jax/bin/pip install --no-cache-dir "jax[cuda12]" keras "numpy<2"
ENV RETICULATE_PYTHON=/opt/jax/bin/python
ENV KERAS_BACKEND=jax

COPY . /src/jaxcheck
RUN R CMD INSTALL /src/jaxcheck

# A build has no GPU. Name the machine that the image is for, and a wrong image fails here.
RUN Rscript -e 'jaxcheck::diagnose(expect = "gpu-later", target_gpu = "A100", target_driver = "535", error_on = "error")'

# Stop at once if the container was started without its GPU. Add your own work after `&&`.
CMD Rscript -e 'jaxcheck::diagnose(expect = "gpu", error_on = "error")'
