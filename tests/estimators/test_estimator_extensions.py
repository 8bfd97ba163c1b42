import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.base import clone

import gpumap
from gpumap import GPUMAP
from gpumap.mapping.formula import find_primitives

X = np.random.default_rng(0).random((50, 4)) * [1, 10, 100, 1000]


class Stress:
    def prepare(self, X):
        self.rows, self.distances, self.embeddings = X, pdist(X), []

    def evaluate(self, embedding):
        self.embeddings.append(embedding.tobytes())
        return np.mean((pdist(embedding) - self.distances) ** 2)


class BatchedStress(Stress):
    def evaluate_batch(self, embeddings):
        self.batch_shape = embeddings.shape
        return [self.evaluate(each) for each in embeddings]


def create_model(fitness=None, **parameters):
    defaults = {"population_size": 40, "generations": 12, "random_state": 0, "verbose": False}
    return GPUMAP(fitness=fitness or Stress(), **defaults | parameters)


def create_fitness(evaluate):
    return type("Custom", (Stress,), {"evaluate": lambda _, embedding: evaluate(embedding)})()


def test_a_fitness_gets_scaled_rows_and_each_embedding_once():
    model = create_model(fitness := Stress()).fit(X)
    assert vars(fitness) == {}
    assert model.get_params()["fitness"] is fitness
    assert model.graph_ is None
    np.testing.assert_array_equal(model.fitness_.rows, model.preprocess(X))
    *searched, final = model.fitness_.embeddings
    assert 100 < len(searched) == len(set(searched))
    assert final == model.embedding_.tobytes()
    assert model.history_[0]["cost"] > model.cost_ == pytest.approx(model.history_[-1]["cost"])
    assert clone(model).set_params(n_jobs=2).fit(X).mapping_ == model.mapping_
    assert pickle.loads(pickle.dumps(model)).mapping_ == model.mapping_


def test_a_batch_method_is_used_unless_a_subclass_overrides_evaluate():
    class Overriding(BatchedStress):
        def evaluate(self, embedding):
            return super().evaluate(embedding)

    plain, batched, overriding = (
        create_model(each).fit(X) for each in (Stress(), BatchedStress(), Overriding())
    )
    assert plain.history_ == batched.history_ == overriding.history_
    assert batched.fitness_.batch_shape[1:] == (50, 2)
    assert not hasattr(overriding.fitness_, "batch_shape")


def test_a_cost_may_depend_on_the_order_of_axes_and_modify_its_argument():
    def evaluate(embedding):
        embedding -= [0, 3]
        return np.abs(embedding).mean()

    model = create_model(create_fitness(evaluate), robust=False).fit(X)
    assert model.history_[-1]["cost"] == model.cost_ == evaluate(model.embedding_.copy())
    assert model.embedding_[:, 1].mean() > 2


@pytest.mark.parametrize("worst", [np.nan, -np.inf])
def test_a_non_finite_cost_is_worst(worst):
    fitness = create_fitness(lambda points: worst if points.max() > 2 else -points.mean())
    assert 1 < create_model(fitness).fit(X).embedding_.max() <= 2
    with pytest.raises(ValueError, match="no individual has a finite cost"):
        create_model(create_fitness(lambda _: worst)).fit(X)


def test_errors_name_the_fitness():
    with pytest.raises(KeyError, match=r"Custom\.evaluate, for an array of shape \(50, 2\)"):
        create_model(create_fitness(lambda _: {}["absent"]), n_jobs=2).fit(X)
    with pytest.raises(TypeError, match=r"Custom\.evaluate must return one number, got None"):
        create_model(create_fitness(lambda _: None)).fit(X)
    with pytest.raises(ValueError, match="embedding requires"):
        create_model().fit(X, embedding=X[:, :2])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"fitness": Stress}, "must be an instance"),
        ({"fitness": len}, "'prepare' and 'evaluate'"),
        ({"fitness": gpumap.TSNEFitness(-1)}, "perplexity"),
        ({"primitives": []}, "is empty"),
        ({"primitives": ["add", "sine"]}, "unknown operator 'sine'"),
        ({"primitives": ["add", "add"]}, "duplicate names"),
        ({"primitives": "add"}, "primitives"),
        ({"parsimony": -1}, "parsimony"),
    ],
)
def test_invalid_parameters_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        create_model(**parameters).fit(X)


@pytest.mark.parametrize("name", ["UCost", "NRMSE", "GPMaL", "Spearman", "TSNE"])
def test_a_builtin_name_equals_its_object_and_a_subclass_is_called(name):
    fitness_class = getattr(gpumap, f"{name}Fitness")
    inputs = {"graph": sparse.eye(50, k=1) + sparse.eye(50, k=-1)}
    inputs |= {"embedding": X[:, :2]} if name == "NRMSE" else {}

    class Shifted(fitness_class):
        def evaluate(self, embedding):
            return super().evaluate(embedding) + 1

    by_name, by_object, shifted = (
        create_model(each, generations=3, n_jobs=2).fit(X, **inputs)
        for each in (name.lower(), fitness_class(), Shifted())
    )
    assert by_name.mapping_ == by_object.mapping_
    assert by_name.cost_ == by_object.fitness_.evaluate(by_name.embedding_)
    assert shifted.history_[0]["cost"] - 1 == pytest.approx(by_name.history_[0]["cost"], rel=1e-4)


def test_trees_use_exactly_the_given_primitives():
    model = create_model(primitives=["div", "sin", np.hypot], init_depth=(5, 6), generations=2)
    axes = clone(model).fit(X).mapping_.axes
    assert find_primitives(axes) == ["hypot"]
    assert {t for axis in axes for t in axis if isinstance(t, str)} == {"div", "sin", "hypot"}
    listed = create_model(primitives=gpumap.DEFAULT_PRIMITIVES, robust=False).fit(X)
    assert listed.mapping_ == create_model(robust=False).fit(X).mapping_


def test_parsimony_shrinks_trees_and_is_not_in_the_cost():
    plain, penalized = (
        create_model(parsimony=each, generations=30, robust=False).fit(X) for each in (0, 0.01)
    )
    assert penalized.history_[-1]["mean_nodes"] < plain.history_[-1]["mean_nodes"] / 2
    assert penalized.history_[-1]["cost"] == penalized.cost_


def test_a_callback_sees_each_generation_and_can_stop_the_search():
    states = []
    model = create_model(callback=lambda s: states.append(s) or s.generation == 4 or 7).fit(X)
    assert [(state.generation, state.cost) for state in states] == list(
        zip(range(5), model.history_.select("cost"), strict=True)
    )
    assert states[-1].build_mapping() == model.mapping_


def test_nsga2_gives_a_front():
    target = np.column_stack([X[:, 0] + X[:, 1] / 10, X[:, 2] / 100 - X[:, 3] / 1000])
    fitness = create_fitness(lambda points: np.abs(points - target).mean())
    model = create_model(fitness, selection="nsga2", generations=30).fit(X)
    front = model.front_
    assert list(front) == ["nodes", "features", "loss", "default", "mapping"]
    assert len(front) >= 3
    assert (np.diff(front["nodes"]) > 0).all()
    assert (np.diff(front["loss"]) < 0).all()
    for row in front.itertuples():
        assert row.loss == model.fitness_.evaluate(row.mapping.transform(X))
        assert row.default == (row.mapping is model.mapping_) == (row.loss == model.cost_)
    assert front["default"].iloc[-1]
    assert model.set_params(parsimony=1e9).fit(X).front_["default"].iloc[0]
    assert not hasattr(model.set_params(selection="tournament").fit(X), "front_")
