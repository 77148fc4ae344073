"""Section 3.3 of the DAISI paper: how good are the instructions on this data?"""
