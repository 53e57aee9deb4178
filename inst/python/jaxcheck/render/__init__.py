"""Reports and fixes as text. No judgement happens here."""
