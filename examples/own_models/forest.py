"""Any scikit-learn regressor will do: a class, an object, or a function like this that returns one."""

from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_selection import VarianceThreshold
from sklearn.pipeline import make_pipeline


def build(trees=40, min_samples_leaf=5):
    forest = ExtraTreesRegressor(trees, min_samples_leaf=min_samples_leaf, max_features=0.5)
    return make_pipeline(VarianceThreshold(), forest)
