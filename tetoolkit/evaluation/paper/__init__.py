"""The simulation study of Zhang, PLoS ONE 13(3): e0194382 (2018), recomputed.

``zhang2018_tables.csv`` holds the figures of that paper's Tables 1-7 (CC BY 4.0, Jian Zhang). It
gives the specificity where Tables 6 and 7 print its complement.
"""
