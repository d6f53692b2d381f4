import dataclasses

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import dense
from rvflow.methods.seed_genes import TrainingData
from rvflow.methods.train import train
from rvflow.model.batches import Pairs
from rvflow.model.ensemble import Ensemble, orient
from rvflow.model.inputs import InputScaling
from rvflow.model.network import DeepSets, layer_shapes
from rvflow.model.problem import RECIPES, SeedGenes
from rvflow.model.sets import variant_sets
from rvflow.model.training import MultiTraitModel
from rvflow.phenotypes.cohort import fit_cohort
from rvflow.phenotypes.relatives import assign_folds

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
        scaling = InputScaling.fit(["plof", "score", "noise"], self.annotations, standardize)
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

    def train(self, fold, recipe=SHORT, traits=None, seed=0, device=CPU):
        values = self.traits if traits is None else traits
        cohort = fit_cohort(
            {"a": (values[0], False), "b": (values[1], False)}, self.covariates, True
        )
        return train(cohort, self.data, fold, recipe, 3, seed, device)

    def scores(self, ensemble):
        return ensemble.score(self.annotations, self.seeds.carriers, self.seeds.sets)

    def dense_scores(self, parameters):
        """Genes x people, from one model."""
        layers = layers_of(parameters, self.seeds.scaling.n_inputs)
        rows = self.seeds.inputs.T.astype(float)
        return np.array(
            [
                [
                    dense.deep_set_score(layers, rows[[0, *(1 + 30 * gene + np.flatnonzero(own))]])
                    for own in people
                ]
                for gene, people in enumerate(self.carries)
            ]
        )


def layers_of(flat, n_inputs):
    layers = []
    for out, inp in layer_shapes(n_inputs):
        layers.append((flat[: out * inp].reshape(out, inp), flat[out * inp : out * (inp + 1)]))
        flat = flat[out * (inp + 1) :]
    return layers


@pytest.fixture(scope="module")
def toy():
    return Toy()


@pytest.fixture(scope="module")
def folds(toy):
    return [toy.train(fold, RECIPES["default"]) for fold in range(2)]


@given(st.integers(0, 2**31))
def test_sparse_batches_predict_as_the_papers_formula(seed):
    toy = Toy(seed, n=60, standardize=False)
    generator = torch.Generator().manual_seed(seed)
    pairs, covariates = Pairs(toy.seeds, toy.traits, CPU), toy.covariates.assign(one=1).to_numpy()
    model = MultiTraitModel(toy.seeds, pairs, covariates, RECIPES["paper"], 2, generator)
    chosen = torch.randperm(len(pairs), generator=generator)[:70]
    predicted = model.predict(pairs.batch(chosen)).detach().numpy()
    for restart, parameters in enumerate(model.network.flat.detach().numpy()):
        weights = np.zeros((2, 3))
        weights[toy.seeds.trait_of_weight, toy.seeds.gene_of_weight] = model.gene_weights[
            restart
        ].tolist()
        expected = weights @ toy.dense_scores(parameters)
        expected += model.covariate_weights[restart].detach().numpy() @ covariates.T
        assert np.allclose(
            predicted[restart], expected[pairs.traits[chosen], pairs.people[chosen]], atol=1e-5
        )


def test_people_are_scored_by_their_own_fold_and_others_by_all(toy, folds):
    fold_of_sample = np.arange(3000) % 3 - 1
    by_fold = []
    for fold in folds:
        raw = np.array([toy.dense_scores(parameters) for parameters in fold.parameters])
        non_carrier = raw[:, 0, ~toy.carries[0].any(axis=1)][:, 0]
        by_fold.append(((raw.T - non_carrier) / fold.unit).T.mean(axis=0))
    by_fold.append(np.mean(by_fold, axis=0))
    genes, people = np.nonzero(toy.carries.any(axis=2))
    expected = np.array(by_fold)[fold_of_sample[people], genes, people]
    assert np.allclose(toy.scores(Ensemble(folds, fold_of_sample)), expected, atol=1e-5)


def test_training_learns_the_hidden_impairment_and_stops_early(toy, folds):
    scores = toy.scores(Ensemble(folds, toy.data.fold_of_sample))
    assert np.corrcoef(scores, toy.worst[toy.carries.any(axis=2)])[0, 1] > 0.9
    assert all(fold.explained > 0.2 for fold in folds)
    assert all(len(fold.validation_loss) < RECIPES["default"].max_epochs for fold in folds)


def test_the_papers_recipe_learns_too(toy):
    fold = toy.train(0, dataclasses.replace(RECIPES["paper"], learning_rate=0.02))
    assert len(fold.validation_loss) >= 50
    assert fold.explained > 0.15


def test_every_fold_scores_a_typical_plof_as_one(toy, folds):
    alone = variant_sets(np.arange(91), np.arange(90), 90)
    for fold in range(2):
        scores = Ensemble(folds, np.full(90, fold)).score(toy.annotations, np.arange(90), alone)
        assert scores[toy.seeds.is_plof].mean() == pytest.approx(1, abs=1e-5)


def test_a_reversed_model_is_turned_round_with_or_without_plof_variants(toy, folds):
    reversed_parameters = folds[0].parameters.copy()
    reversed_parameters[:, -11:] *= -1
    for seeds in toy.seeds, dataclasses.replace(toy.seeds, is_plof=np.zeros(90, bool)):
        unit = orient(folds[0].parameters, seeds)
        assert np.allclose(unit, folds[0].unit, rtol=0.3)
        assert np.allclose(orient(reversed_parameters, seeds), -unit, atol=1e-6)


def test_held_out_traits_cannot_reach_the_model_that_scores_them(toy):
    changed = toy.traits.copy()
    held_out = toy.data.fold_of_sample == 0
    changed[:, held_out] = np.random.default_rng(1).normal(3, 5, (2, held_out.sum()))
    changed[0, 0] = np.nan
    assert (toy.train(0, traits=changed).parameters == toy.train(0).parameters).all()
    assert (toy.train(1, traits=changed).parameters != toy.train(1).parameters).any()
    assert (toy.train(0, seed=1).parameters != toy.train(0).parameters).any()


def test_inputs_flag_what_is_unknown_and_stay_in_the_trained_range():
    scaling = InputScaling.fit(["a", "b"], np.array([[10, 2], [30, np.nan], [20, 4]]), False)
    inputs = scaling.transform(np.array([[10_000, np.nan], [np.nan, 0]]))
    assert inputs.T.tolist() == [[0, 0, 0], [30, 3, 1], [20, 2, 0]]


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
    on_cpu, on_gpu = (toy.train(0, short, device=torch.device(name)) for name in ("cpu", "cuda"))
    assert np.allclose(on_gpu.validation_loss, on_cpu.validation_loss, rtol=1e-3)
    assert np.median(np.abs(on_gpu.parameters - on_cpu.parameters)) < 1e-4


@pytest.mark.reference
def test_the_network_reproduces_upstreams_scores_from_its_weights(reference):
    folder = reference("deeprvat")
    variants = pd.read_csv(folder / "scoring/variants.tsv", sep="\t", index_col=0)
    sets = pd.read_csv(folder / "scoring/sets.tsv", sep="\t")
    members = [
        [] if text == "." else variants.index.get_indexer(list(map(int, text.split(",")))) + 1
        for text in sets["variants"]
    ]
    checkpoints = sorted(folder.glob("pretrained/repeat_*/best/bag_0.ckpt"))
    states = [
        torch.load(path, map_location="cpu", weights_only=True)["state_dict"]
        for path in checkpoints
    ]
    flat = [
        torch.cat([v.ravel() for name, v in state.items() if name.startswith("agg_model")])
        for state in states
    ]
    inputs = torch.tensor(np.vstack([np.zeros(variants.shape[1]), variants]).T, dtype=torch.float32)
    sizes = torch.tensor([len(own) for own in members])
    network = DeepSets.stored(torch.stack(flat).numpy(), variants.shape[1])
    scores = network(inputs, torch.tensor(np.concatenate(members)).long(), sizes)[
        :, -len(sets) :
    ].numpy()
    is_reversed = np.array([[path.with_suffix(".ckpt.reverse").exists()] for path in checkpoints])
    assert np.allclose(
        np.where(is_reversed, 1 - scores, scores).mean(axis=0),
        sets["mean_padded"],
        atol=1e-5,
        rtol=0,
    )
