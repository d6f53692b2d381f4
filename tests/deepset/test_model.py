import dataclasses

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import dense
from rvflow.deeprvat.model_insight import importances
from rvflow.deeprvat.seed_genes import TrainingData, upstream_scaling
from rvflow.deeprvat.train import CheckpointFile, train
from rvflow.deepset.ensemble import Ensemble, orient
from rvflow.deepset.inputs import InputScaling
from rvflow.deepset.objective import Objective
from rvflow.deepset.pooling import pool, scattered_maximum
from rvflow.deepset.problem import RECIPES, Models, SeedGenes, Targets
from rvflow.deepset.sets import variant_sets
from rvflow.phenotypes.cohort import fit_cohort
from rvflow.phenotypes.relatives import assign_folds
from rvflow.runtime import left_out

CPU = torch.device("cpu")
SHORT = dataclasses.replace(RECIPES["default"], max_epochs=4)


class Toy:
    """Three genes of 30 variants. The first annotation is pLoF, the second a noisy score."""

    def __init__(self, seed=0, n=3000, standardize=True):
        rng = np.random.default_rng(seed)
        self.carries = rng.random((3, n, 30)) < 0.01
        is_plof, damage = rng.random(90) < 0.2, rng.random(90)
        self.impairment = np.where(is_plof, 1, damage**2)
        self.annotations = np.column_stack(
            [is_plof, damage + rng.normal(0, 0.1, 90), rng.normal(50, 9, 90)]
        )
        self.annotations[is_plof, 1] = np.nan
        names = ["plof", "score", "noise"]
        scaling = (
            InputScaling.fit(names, self.annotations) if standardize else upstream_scaling(names)
        )
        genes, people, variants = np.nonzero(self.carries)
        _, firsts = np.unique(genes * n + people, return_index=True)
        self.seeds = SeedGenes(
            scaling=scaling,
            inputs=scaling.transform(self.annotations),
            is_plof=is_plof,
            is_missense=~is_plof,
            gene_offsets=np.searchsorted(genes[firsts], range(4)),
            carriers=people[firsts],
            sets=variant_sets(np.append(firsts, len(people)), 30 * genes + variants, 90),
            trait_of_weight=np.array([0, 0, 1, 1]),
            gene_of_weight=np.array([0, 1, 1, 2]),
        )
        self.worst = (self.carries * self.impairment.reshape(3, 1, 30)).max(axis=2)
        self.covariates = pd.DataFrame({"age": rng.normal(size=n)})
        self.traits = np.array([[2, -2, 0], [0, 2, 2]]) @ self.worst + rng.normal(size=(2, n))
        self.traits += self.covariates["age"].to_numpy()
        self.traits[rng.random((2, n)) < 0.1] = np.nan
        self.data = TrainingData(self.seeds, ["a", "b"], np.arange(n) % 2, "")

    def train(self, folds, recipe=SHORT, traits=None, seed=0, device=CPU, checkpoints=None):
        values = self.traits if traits is None else traits
        # The second trait is binary: the highest quarter of the values.
        is_case = np.where(np.isnan(values[1]), np.nan, values[1] > 1)
        cohort = fit_cohort({"a": (values[0], False), "b": (is_case, True)}, self.covariates, True)
        return train(cohort, self.data, folds, recipe, 3, seed, device, checkpoints)

    def scores(self, ensemble):
        by_fold = ensemble.score_sets(self.annotations, self.seeds.sets)
        return by_fold[ensemble.fold_of_sample[self.seeds.carriers], self.seeds.sets.of_carrier]

    def dense_scores(self, parameters):
        """Genes x people, from one model."""
        layers = dense.layers_of(parameters, self.seeds.scaling.n_inputs)
        rows = self.seeds.inputs.T.astype(float)
        return np.array(
            [
                [
                    dense.deep_set_score(
                        layers, rows[[0, *(1 + 30 * gene + np.flatnonzero(carried))]]
                    )
                    for carried in people
                ]
                for gene, people in enumerate(self.carries)
            ]
        )


@pytest.fixture(scope="module")
def toy():
    return Toy()


@pytest.fixture(scope="module")
def models(toy):
    return Models.joined([toy.train([fold], RECIPES["default"]) for fold in range(2)])


@given(st.integers(0, 2**31))
def test_sparse_batches_predict_as_the_papers_formula(seed):
    toy = Toy(seed, n=60, standardize=False)
    generator = torch.Generator().manual_seed(seed)
    covariates = toy.covariates.assign(one=1).to_numpy()
    targets = Targets(toy.traits[None], 0 * toy.traits[None], np.zeros(2, bool), covariates)
    model = Objective(toy.seeds, targets, RECIPES["paper"], 2, generator, CPU)
    pairs = model.pairs
    chosen = np.sort(np.random.default_rng(seed).permutation(pairs.cells)[:70])
    batch = pairs.batch(chosen)
    predicted = model.predict(batch)[:, batch.is_pair].detach().numpy()
    for restart, parameters in enumerate(model.network.flat.detach().numpy()):
        weights = np.zeros((2, 3))
        weights[toy.seeds.trait_of_weight, toy.seeds.gene_of_weight] = model.gene_weights[
            restart
        ].tolist()
        expected = weights @ toy.dense_scores(parameters)
        expected += model.covariate_weights[restart].detach().numpy() @ covariates.T
        assert np.allclose(predicted[restart], expected.ravel()[chosen], atol=1e-5)


@given(st.integers(0, 2**31), st.lists(st.integers(2, 5), max_size=6))
def test_both_ways_of_pooling_give_the_plain_maximum_and_its_gradient(seed, sizes):
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    sets = [rng.permutation(np.arange(1, 40))[:size].tolist() for size in sizes]
    members = torch.tensor(
        [member for variant_set in sets for member in variant_set], dtype=torch.int64
    )
    hidden = torch.randn(2, 3, 40, generator=generator, requires_grad=True)
    every = [[column] for column in range(40)] + sets
    plain = torch.stack([hidden[:, :, [0, *variant_set]].amax(2) for variant_set in every], 2)
    slopes = torch.randn(plain.shape, generator=generator)
    [expected] = torch.autograd.grad(plain, hidden, slopes)
    for way in pool, scattered_maximum:
        maxima = way(hidden, members, torch.tensor(sizes, dtype=torch.int64))
        assert torch.equal(maxima, plain)
        assert torch.allclose(torch.autograd.grad(maxima, hidden, slopes)[0], expected, atol=1e-5)


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_loss_is_the_mean_over_traits_of_unlike_sizes(recipe):
    toy = Toy(n=301, standardize=False)
    toy.traits[1, 30:] = np.nan
    targets = Targets(toy.traits[None], toy.traits[None], np.zeros(2, bool), np.ones((301, 1)))
    model = Objective(toy.seeds, targets, RECIPES[recipe], 1, torch.Generator(), CPU)
    weights, present = np.zeros((2, 3)), ~np.isnan(toy.traits)
    weights[toy.seeds.trait_of_weight, toy.seeds.gene_of_weight] = model.gene_weights[0].tolist()
    predicted = weights @ toy.dense_scores(model.network.flat.detach().numpy()[0])
    if RECIPES[recipe].prepared:
        predicted -= predicted.mean(axis=1, where=present, keepdims=True)
    else:
        predicted += model.covariate_weights[0].detach().numpy()
    errors, fractions = (predicted - toy.traits) ** 2, present / present.sum(axis=1, keepdims=True)
    trained_on = model.in_training.numpy().reshape(2, -1)
    for found, counted in (
        (model.training_loss(model.pairs.batch(model.pairs.cells)).item(), trained_on),
        (model.validation_loss(model.predict)[0], present & ~trained_on),
    ):
        assert found == pytest.approx(
            np.average(errors[counted], weights=fractions[counted]), rel=1e-5
        )


def test_a_binary_trait_has_the_deviance_of_its_logistic_model():
    toy, rng = Toy(n=4000), np.random.default_rng(0)
    offsets = rng.normal(-2, 0.5, (1, 2, 4000))
    cases = 1.0 * (rng.random(offsets.shape) < special.expit(offsets))
    targets = Targets(cases, offsets, np.array([False, True]), np.ones((4000, 1)))
    model = Objective(toy.seeds, targets, RECIPES["default"], 1, torch.Generator(), CPU)
    effects = np.concatenate(0.5 * (toy.worst[:2] - toy.worst[:2].mean()))
    batch = model.pairs.batch(model.pairs.cells)
    predicted = torch.tensor(effects).float()[batch.cells]
    losses = model.losses(predicted[None], batch)[0, batch.is_pair].numpy()
    assert np.allclose(losses[:4000], (effects[:4000] - cases[0, 0]) ** 2, atol=1e-5)
    log_odds, expected = offsets[0, 1] + effects[4000:], special.expit(offsets[0, 1]).sum()
    shift = optimize.brentq(lambda s: special.expit(log_odds + s).sum() - expected, -1, 1)
    deviances = -2 * stats.bernoulli.logpmf(cases[0, 1], special.expit(log_odds + shift))
    assert np.allclose(losses[4000:], deviances, atol=1e-3)


def test_people_are_scored_by_their_own_fold_and_others_by_all(toy, models):
    fold_of_sample = np.arange(3000) % 3 - 1
    raw = np.array([toy.dense_scores(parameters) for parameters in models.parameters])
    non_carrier = raw[:, 0, ~toy.carries[0].any(axis=1)][:, 0]
    by_fold = ((raw.T - non_carrier) / models.unit).T.reshape(2, 3, 3, -1).mean(axis=1)
    genes, people = np.nonzero(toy.carries.any(axis=2))
    expected = np.array([*by_fold, by_fold.mean(axis=0)])[fold_of_sample[people], genes, people]
    assert np.allclose(toy.scores(Ensemble(models, fold_of_sample)), expected, atol=1e-5)


@pytest.mark.parametrize("together", [False, True])
def test_training_learns_the_hidden_impairment_and_stops_early(toy, models, together):
    models = toy.train([0, 1], RECIPES["default"]) if together else models
    scores = toy.scores(Ensemble(models, toy.data.fold_of_sample))
    assert np.corrcoef(scores, toy.worst[toy.carries.any(axis=2)])[0, 1] > 0.9
    assert min(models.explained().values()) > 0.2
    assert models.validation_loss.shape[1] < RECIPES["default"].max_epochs


def test_the_papers_recipe_learns_too(toy):
    models = toy.train([0], dataclasses.replace(RECIPES["paper"], learning_rate=0.02))
    assert np.isfinite(models.validation_loss[:, :50]).sum() == 3 * 50
    assert models.explained()[0] > 0.15


def test_every_fold_scores_a_typical_plof_as_one(toy, models):
    scores = Ensemble(models, toy.data.fold_of_sample).score_variants(toy.annotations)
    assert scores[:, toy.seeds.is_plof].mean(axis=1) == pytest.approx(1, abs=1e-5)


def test_a_reversed_model_is_turned_round_with_or_without_plof_variants(toy, models):
    reversed_parameters = models.parameters.copy()
    reversed_parameters[:, -11:] *= -1
    for is_plof in toy.seeds.is_plof, np.zeros(90, bool):
        unit = orient(models.parameters, toy.seeds.inputs, is_plof)
        assert np.allclose(unit, models.unit, rtol=0.3)
        assert np.allclose(orient(reversed_parameters, toy.seeds.inputs, is_plof), -unit, atol=1e-6)


@pytest.mark.parametrize("recipe", RECIPES)
def test_held_out_traits_cannot_reach_the_model_that_scores_them(toy, recipe):
    def parameters(folds, **given):
        return toy.train(
            folds, dataclasses.replace(RECIPES[recipe], max_epochs=4), **given
        ).parameters

    changed, held_out = toy.traits.copy(), toy.data.fold_of_sample == 0
    changed[:, held_out] += np.random.default_rng(1).normal(1, 5, (2, held_out.sum()))
    before, after = parameters([0, 1]), parameters([0, 1], traits=changed)
    assert (before[:3] == after[:3]).all() and (before[3:] != after[3:]).any()
    changed[0, 0] = np.nan
    assert (parameters([0], traits=changed) == parameters([0])).all()
    assert (parameters([0], seed=1) != parameters([0])).any()


def test_a_killed_run_resumes_and_ends_as_an_undisturbed_one(toy, tmp_path, caplog):
    class Killed(CheckpointFile):
        def is_due(self):
            return True

        def save(self, state):
            super().save(state)
            if len(state["history"]) == 2:
                raise OSError("killed")

    (source := tmp_path / "data").write_text("inputs")
    with pytest.raises(OSError, match="killed"):
        toy.train([0], checkpoints=Killed(tmp_path / "state", [source], "settings"))
    assert CheckpointFile(tmp_path / "state", [source], "other settings").load() is None
    with caplog.at_level("INFO", "rvflow"):
        resumed = toy.train(
            [0], checkpoints=CheckpointFile(tmp_path / "state", [source], "settings")
        )
    assert "Resuming after epoch 2" in caplog.text
    undisturbed = toy.train([0])
    assert (resumed.parameters == undisturbed.parameters).all()
    assert (resumed.validation_loss == undisturbed.validation_loss).all()
    saved = (tmp_path / "state").read_bytes()
    for damaged in (saved[:-100], saved.replace(b"history", b"histery")):
        (tmp_path / "state").write_bytes(damaged)
        assert CheckpointFile(tmp_path / "state", [source], "settings").load() is None


def test_importance_finds_the_annotations_that_matter(toy, models):
    plof, score, noise = importances(Ensemble(models, toy.data.fold_of_sample), toy.annotations)
    assert min(plof, score) > 2 * noise


def test_inputs_flag_what_is_unknown_and_stay_in_the_trained_range():
    scaling = InputScaling.fit(["a", "b"], np.array([[10, 2], [30, np.nan], [10, 4], [30, np.nan]]))
    inputs = scaling.transform(np.array([[10_000, np.nan], [np.nan, 0]]))
    assert inputs.T.tolist() == [[-2, -3, 0], [1, 0, 1], [0, -1, 0]]


def test_folds_are_equal_and_follow_ids():
    samples, included = pd.Index([f"s{i}" for i in range(103)]), np.arange(103) >= 3
    folds = assign_folds(samples, included, np.arange(103), 5, seed=0)
    assert np.bincount(folds + 1).tolist() == [3, 20, 20, 20, 20, 20]
    assert (
        assign_folds(samples[::-1], included[::-1], np.arange(103), 5, seed=0)[::-1] == folds
    ).all()
    assert (assign_folds(samples, included, np.arange(103), 5, seed=1) != folds).any()


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_gpu_trains_the_same_model_as_a_cpu(toy, recipe):
    short = dataclasses.replace(RECIPES[recipe], max_epochs=2)
    on_cpu, on_gpu = (
        toy.train([0, 1], short, device=torch.device(name)) for name in ("cpu", "cuda")
    )
    assert np.allclose(on_gpu.validation_loss, on_cpu.validation_loss, rtol=1e-3)
    assert np.median(np.abs(on_gpu.parameters - on_cpu.parameters)) < 1e-4


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_run_on_a_gpu_resumes_too(toy, tmp_path):
    checkpoints = CheckpointFile(tmp_path / "state", [], "")
    checkpoints.is_due = lambda: True
    first, resumed = (
        toy.train([0], device=torch.device("cuda"), checkpoints=checkpoints) for _ in "12"
    )
    assert (resumed.validation_loss[:, :3] == first.validation_loss[:, :3]).all()
    assert np.allclose(resumed.validation_loss, first.validation_loss, rtol=1e-3)


@pytest.mark.parametrize("folds", [[0], [0, 1]])
def test_a_trait_without_cases_in_a_fold_stops_no_training(toy, folds):
    traits = toy.traits.copy()
    traits[1, toy.data.fold_of_sample == 1] = 0
    with left_out.collecting() as entries:
        models = toy.train(folds, traits=traits)
    assert [entry.source for entry in entries] == ["trait 'b'"]
    assert np.isfinite(models.validation_loss).all()
    assert np.isfinite(models.unit).all()
