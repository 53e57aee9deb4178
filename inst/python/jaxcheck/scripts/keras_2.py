"""What R's keras had and keras3 has not, each with what takes its place.

Source: the exports and arguments of keras 2.16.1 and keras3 1.5.1, and running the replacements.
"""

from __future__ import annotations

import functools
import re

from jaxcheck.model.script import Call

HIDES_DEVICES = "set_visible_devices"
_NONE = "Keras 3 has nothing in its place"
_SHIFTS = "Without zero_indexed it counts from 1, which shifts every class by one"
_WITHOUT_OP = (
    "backend|batch_(dot|flatten|[gs]et_value)|bias_add|cast_to_floatx|count_params|ctc_(batch|label).*"
    "|(depthwise_|separable_|local_)?conv[123]d.*|fold[lr]|function|get_(session|uid|variable_shape)"
    "|gradients|in_(test|train)_phase|is_(keras_tensor|placeholder|sparse)|(set_)?learning_phase"
    "|manual_.*|moving_.*|normalize_batch.*|placeholder|pool[23]d|print_tensor|reset_uids|rnn"
    "|resize_.*|set_(session|value)|(spatial|temporal)_.*|to_dense|update.*|variable|random_.*_variable"
)
_AS_OP = {
    "constant": "convert_to_tensor", "eval": "convert_to_array", "get_value": "convert_to_array",
    "flatten": "ravel", "gather": "take", "int_shape": "shape", "l2_normalize": "normalize",
    "map_fn": "map", "permute_dimensions": "transpose", "pow": "power", "repeat_elements": "repeat",
    "reverse": "flip",
}  # fmt: skip

# The first pattern that matches a whole name counts. \1 is its group.
_FUNCTIONS = (
    ("k_(argmax|argmin|one_hot)", rf"use op_\1(..., zero_indexed = TRUE). {_SHIFTS}"),
    ("k_arange", "use op_arange(), which counts as seq() does, from 1 and with its end"),
    ("k_clear_session", "use clear_session()"),
    ("k_((?:set_)?(?:epsilon|floatx|image_data_format))", r"use config_\1()"),
    ("k_(random_(?:normal|uniform|binomial))", r"use \1()"),
    ("k_(dropout|truncated_normal)", r"use random_\1()"),
    ("k_random_bernoulli", "use random_binomial()"),
    *((f"k_{old}", f"use op_{new}()") for old, new in _AS_OP.items()),
    (f"k_({_WITHOUT_OP})", "no op_ function has its name"),
    (r"k_(\w+)", r"use op_\1()"),
    ("(save|load)_model_(hdf5|tf)", r"use \1_model(), with a .keras file"),
    ("(save|load)_model_weights_(hdf5|tf)", r"use \1_model_weights(), with a .weights.h5 file"),
    ("serialize_model", "use save_model() with no file"),
    ("unserialize_model|mobilenet(_v2)?_load_model_hdf5", "use load_model()"),
    ("model_to_(json|yaml)", "use save_model_config()"),
    ("model_from_(json|yaml)", "use load_model_config()"),
    ("model_to_saved_model", "use export_savedmodel()"),
    ("model_from_saved_model", "use layer_tfsm(), which reads a SavedModel folder for inference"),
    ("(fit|predict|evaluate)_generator", r"use \1()"),
    ("predict_proba", "use predict()"),
    (
        "predict_classes",
        f"use predict(), then op_argmax(axis = -1, zero_indexed = TRUE). {_SHIFTS}",
    ),
    (
        r"(fit_)?image_data_generator|flow_images_from_\w+",
        "use image_dataset_from_directory(), and layers such as layer_random_flip()",
    ),
    (
        r"((fit|load|save)_)?text_tokenizer|texts_to_(matrix|sequences\w*)|sequences_to_matrix"
        "|text_(one_hot|hashing_trick|to_word_sequence)",
        "use layer_text_vectorization() and adapt()",
    ),
    ("generator_next", "use iter_next()"),
    ("timeseries_generator", "use timeseries_dataset_from_array()"),
    (
        r"(?!imagenet)(\w*(net|_v\d)|xception)_preprocess_input",
        "use application_preprocess_inputs()",
    ),
    ("mobilenet(_v2)?_decode_predictions", "use application_decode_predictions()"),
    ("application_densenet", "use application_densenet121()"),
    ("application_nasnet", "use application_nasnet_mobile()"),
    ("image_array_resize", "use op_image_resize()"),
    ("keras_array", "use op_convert_to_tensor()"),
    ("keras_model_custom", "use new_model_class()"),
    ("create_layer(_wrapper)?|create_wrapper", "use new_layer_class()"),
    ("layer_cudnn_(gru|lstm)", r"use layer_\1(), which takes cuDNN by itself"),
    ("layer_(gru|lstm)_cell", r"use rnn_cell_\1()"),
    ("layer_simple_rnn_cell", "use rnn_cell_simple()"),
    ("layer_stacked_rnn_cells", "use rnn_cells_stack()"),
    ("layer_activation_selu", 'use layer_activation(activation = "selu")'),
    ("layer_activation_thresholded_relu", "use layer_activation_relu(threshold = )"),
    ("layer_random_(height|width)", "use layer_random_zoom()"),
    ("layer_dense_features", "use layer_feature_space()"),
    ("activation_swish", "use activation_silu()"),
    ("(loss|metric)_cosine_proximity", r"use \1_cosine_similarity()"),
    ("(loss|metric)_kullback_leibler_divergence", r"use \1_kl_divergence()"),
    ("loss_logcosh", "use loss_log_cosh()"),
    ("metric_logcosh_error", "use metric_log_cosh_error()"),
    ("metric_accuracy", 'give compile() metrics = "accuracy"'),
    ("callback_terminate_on_naan", "use callback_terminate_on_nan()"),
    ("reset_states", "use reset_state()"),
    ("use_session_with_seed", "use set_random_seed()"),
    ("is_keras_available", 'use reticulate::py_module_available("keras")'),
    ("use_implementation|callback_progbar_logger", "leave it out"),
    (
        r"get_(input|output)_(mask_|shape_)?at|hdf5_matrix|layer_locally_connected_[12]d|skipgrams"
        "|make_sampling_table|metric_mean_(relative_error|tensor)|multi_gpu_model",
        _NONE,
    ),
)
# Functions that are still there, and an argument with which they now fail.
_ARGUMENTS = (
    ("keras_model_sequential", "list()", "write layers = list(...)"),
    (r"optimizer_\w+", "lr", "write learning_rate"),
    (r"optimizer_\w+", "jit_compile", "give it to compile()"),
    ("optimizer_sgd", "amsgrad", "leave it out"),
    (r"layer_(dense|lstm|gru|simple_rnn|conv_\dd)", "batch_input_shape", "give it to the input"),
    ("layer_additive_attention", "causal", "call the layer with use_causal_mask"),
    ("activation_relu", "alpha", "write negative_slope"),
    ("to_categorical", "y", "write x"),
    ("to_categorical", "dtype", "leave it out"),
    ("callback_model_checkpoint", "period", "write save_freq, which counts batches"),
    ("callback_tensorboard", "write_grads", "leave it out"),
    ("image_load", "grayscale", 'write color_mode = "grayscale"'),
    ("layer_(lstm|gru|rnn)", "time_major", "leave it out, and put the batch first"),
)


def what_changed(call: Call) -> str | None:
    return _change_to(call._replace(path="", line=0))


@functools.cache
def _change_to(call: Call) -> str | None:
    for pattern, argument, instead in _ARGUMENTS:
        if argument in call.arguments.split() and re.fullmatch(pattern, call.name):
            what = "a bare list" if argument == "list()" else argument
            return f"{call.name}() no longer takes {what}: {instead}"
    for pattern, instead in () if call.exported else _FUNCTIONS:
        if match := re.fullmatch(pattern, call.name):
            return f"{call.name}() is gone: {match.expand(instead)}"
    return None


def in_place_of(name: str) -> str:
    return (what_changed(Call(name, "", 0)) or "").partition(" is gone: ")[2]


def change_to_class(name: str, argument: str) -> str | None:
    """For an argument that Python refuses. R's layer_conv_2d() makes a Conv2D, and so on."""
    for pattern, old, instead in _ARGUMENTS:
        bare = re.sub("^(layer|callback|activation)_|_", "", pattern)
        if old == argument and re.fullmatch(bare, name.lower().replace("_", "")):
            return f"{argument} is no longer an argument: {instead}"
    return None


def is_of_interest(call: Call) -> bool:
    return call.name == HIDES_DEVICES or what_changed(call) is not None
