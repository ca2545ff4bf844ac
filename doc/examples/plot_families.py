"""Let a kernel, boosting, a forest and a linear model compete on a raw table, and blend them."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from slt_estimators import SRMSearchCV, table_models

random = np.random.default_rng(0)
orders = pd.DataFrame(
    {
        "distance": random.gamma(2, 3, 500),
        "items": random.integers(1, 12, 500),
        "weather": random.choice(["dry", "rain", "snow", None], 500),
    }
)
minutes = 10 * np.sqrt(orders["distance"]) + 8 * (orders["items"] > 6) + random.normal(0, 3, 500)
minutes *= np.where(orders["weather"] == "snow", 1.5, 1)
X, X_test, y, y_test = train_test_split(orders, minutes, train_size=300, random_state=0)

search = SRMSearchCV(table_models("regression"), blend=True).fit(X, y)
score = search.score(X_test, y_test)

plt.barh(["kernel", "boosting", "forest", "linear"], search.best_estimator_.weights_)
plt.xlabel("weight in the blend")
plt.title(f"R2 on new orders: {score:.3f}")
plt.show()
