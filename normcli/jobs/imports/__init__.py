"""The fitted scalers of scikit-learn, as stats files."""
