"""Steps that each turn a run into a lazy view of it: see docs/analysis.md.

No step looks at the labels to decide what to do. Those that treat traces one by one afterwards
check whether they treated the classes alike, and record a blocker if not.
"""
