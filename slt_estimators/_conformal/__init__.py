"""Conformal prediction: intervals around a regressor, and sets of classes for a classifier.

A family of nested answers is fitted without the held-out rows. A row's *score* is the size of the
least answer that holds its y. If those rows are exchangeable with a new one, then the answer whose
size is a quantile of their scores holds the new y with at least the probability asked
(Papadopoulos and others 2002; Lei and others 2018).
"""
