# Checks this script's set-up, then trains a small Keras model on R's own data.
# It calls Keras through reticulate, so it also runs where the R package keras3 is not installed.
jaxcheck::diagnose(error_on = "error")

# Keras loads any TensorFlow that it finds, and that prints harmless lines unless told not to.
Sys.setenv(TF_CPP_MIN_LOG_LEVEL = "2", TF_ENABLE_ONEDNN_OPTS = "0")
keras <- reticulate::import("keras")
features <- scale(as.matrix(iris[1:4]))
species <- as.array(as.integer(iris$Species) - 1L)

keras$utils$set_random_seed(1L)
model <- keras$Sequential(list(keras$layers$Dense(16L, "relu"), keras$layers$Dense(3L, "softmax")))
model$compile("adam", "sparse_categorical_crossentropy", metrics = list("accuracy"))
history <- model$fit(features, species, batch_size = 8L, epochs = 30L, verbose = 0L)$history

cat(sprintf(
  "\nTrained from R, on %s: the model tells the species of %.0f%% of 150 irises.\n",
  keras$config$backend(), 100 * tail(unlist(history$accuracy), 1)
))
