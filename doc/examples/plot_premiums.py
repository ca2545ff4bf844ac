"""Price simulated motor policies by their expected claims per year."""

import numpy as np
import pandas as pd
from matplotlib import pyplot

from slt_estimators import KernelTweedieRegressor

random = np.random.default_rng(0)
policies = pd.DataFrame(
    {"age": random.uniform(18, 80, 5000), "area": random.choice(["city", "country"], 5000)}
)
years = random.uniform(0.1, 1, 5000)
frequency = 0.2 * (1 + 4 * np.exp((18 - policies["age"]) / 10)) * (1 + (policies["area"] == "city"))
claims = random.gamma(2 * random.poisson(frequency * years), 600)

old, new = slice(2500), slice(2500, None)
model = KernelTweedieRegressor(power=1.5, kernel="learned")
model.fit(policies[old], claims[old] / years[old], sample_weight=years[old])
premiums = model.predict(policies[new])
score = premiums @ years[new] / claims[new].sum()

for area, rows in policies[new].assign(premium=premiums).sort_values("age").groupby("area"):
    pyplot.plot(rows["age"], rows["premium"], label=area)
pyplot.gca().set(
    xlabel="age", ylabel="premium per year", title=f"Premiums are {score:.0%} of the new claims"
)
pyplot.legend()
pyplot.show()
