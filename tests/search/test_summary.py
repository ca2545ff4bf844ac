import numpy as np
import sklearn
from helpers import blobs
from sklearn.dummy import DummyClassifier

from slt_estimators import SRMSearchCV


def test_it_shows_the_winner_the_criterion_the_score_and_the_certificate():
    search = SRMSearchCV(None, {"C": [2.5]}, scoring="f1", validation_fraction=0.3)
    assert "Winner" not in search._repr_html_()
    html = search.fit(*blobs(200))._repr_mimebundle_()["text/html"]
    for text in (
        "C=2.5",
        "leave-one-out",
        f"{search.best_score_:.4g} (f1)",
        str(search.risk_bound_),
    ):
        assert text in html
    with sklearn.config_context(display="text"):
        assert list(search._repr_mimebundle_()) == ["text/plain"]


def test_users_text_is_escaped():
    text = "<img src=x onerror=alert(1)>"
    X, y = blobs()
    search = SRMSearchCV(
        DummyClassifier(strategy="constant"),
        {"constant": [text]},
        scoring={text: "accuracy"},
        refit=text,
    )
    html = search.fit(X, np.array([text, "b"])[y])._repr_html_()
    assert text not in html
    assert "&lt;img" in html.partition("</table>")[0]


def test_a_search_without_a_winner():
    search = SRMSearchCV(None, {"C": [1]}, scoring=["f1", "recall"], refit=False).fit(*blobs())
    assert "Winner" not in search._repr_html_()
    assert "refit=False returns no model" in search._repr_html_()
