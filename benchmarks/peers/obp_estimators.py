"""Open Bandit Pipeline's estimates, for `benchmarks.off_policy`."""

import json
import sys

import numpy as np
import pandas as pd
from obp.ope import DoublyRobust, RegressionModel, SelfNormalizedInverseProbabilityWeighting
from sklearn.linear_model import LogisticRegression


def main(log_file: str, policy_file: str, predictions_file: str) -> dict:
    log, other = pd.read_csv(log_file), pd.read_csv(policy_file)
    policy = pd.crosstab(other["item_id"], other["position"], normalize="columns").to_numpy()
    logged = {
        "reward": log["click"].to_numpy(),
        "action": log["item_id"].to_numpy(),
        "position": log["position"].to_numpy() - 1,
    }
    context = pd.get_dummies(log.filter(like="user_feature"), dtype=float).to_numpy()
    model = RegressionModel(LogisticRegression(max_iter=1000), *policy.shape)
    own = model.fit_predict(context, **logged, n_folds=3, random_state=0)
    logged["pscore"] = log["propensity_score"].to_numpy()
    logged["action_dist"] = np.tile(policy, (len(log), 1, 1))
    runs = {
        "snips": (SelfNormalizedInverseProbabilityWeighting(), own),
        "doubly_robust": (DoublyRobust(), np.load(predictions_file)),
        "doubly_robust, obp's click model": (DoublyRobust(), own),
    }
    found = {}
    for name, (estimator, predictions) in runs.items():
        given = logged | {"estimated_rewards_by_reg_model": predictions}
        _, *bounds = estimator.estimate_interval(
            **given, n_bootstrap_samples=2000, random_state=0
        ).values()
        found[name] = [estimator.estimate_policy_value(**given), *bounds]
    return found


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
