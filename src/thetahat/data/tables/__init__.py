"""Tables as people save them, read without a silent drop or guess."""
