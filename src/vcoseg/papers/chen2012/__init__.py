"""Chen, Chen and Chang, "Video Object Cosegmentation" (ACM Multimedia 2012).

docs/chen2012.md maps the paper's sections and equations to these modules.
"""
