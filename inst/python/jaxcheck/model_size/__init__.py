"""Will a model fit? Unlike the rest of the core, this runs in the session that holds the model."""
