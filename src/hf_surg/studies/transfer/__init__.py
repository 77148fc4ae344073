"""Section II-F of the activity paper: does outside knowledge help on this data?"""
