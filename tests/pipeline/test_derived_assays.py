"""Scores from gene sets and weights, against the same sums made by hand."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

import survcore as sc
from survcore.analyses.risk.predict import new_files, predict_files
from survcore.analyses.risk.training import Learner
from survcore.analyses.task import Task
from survcore.cohort.assays.ingest import survey_whole
from survcore.cohort.build import build_cohort
from survcore.cohort.check import check_study
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.scores.definition import Definition
from survcore.cohort.scores.scoring import Scoring
from survcore.cohort.scores.stores import FrozenScores, OwnScores
from survcore.study.load import load_study
from tests.pipeline.projects import SCAN, Project

SETS = {"first": ["G0", "g1", "g2", "absent"], "second": ["g3", "g4", "g5"], "sparse": ["g0", "x", "y", "z"]}
WEIGHTS = pd.Series({"g0": 0.5, "g1": -0.25, "g6": 1.0})
RISK = {"kind": "risk", "endpoint": "first", "cause": "relapse", "models": "cause_specific", "folds": 2}


def write(project, name, table):
    table.to_csv(project.folder / name, sep="\t")


def read(project, name):
    return pd.read_csv(project.folder / name, sep="\t", index_col=0)


def prepared(folder):
    project = Project.create(folder)
    samples, random = read(project, "samples.tsv"), np.random.default_rng(2)
    logs = random.normal(6, 1, (240, 8)) + np.outer(samples.status == "relapse", [0, 0, 0, 1, 1, 1, 1, 0])
    rna = pd.DataFrame(2**logs, samples.index).add_prefix("g").round(2)
    rna.iloc[:10, 1] = np.nan
    write(project, "rna.tsv", rna)
    write(project, "weights.tsv", WEIGHTS.rename_axis("Feature").to_frame("Weight").assign(score="s"))
    (project.folder / "sets.gmt").write_text("".join("\t".join([k, "", *own]) + "\n" for k, own in SETS.items()))
    derived = {"pathways": {"from": "rna", "sets": "sets.gmt"}, "scores": {"from": "rna", "weights": "weights.tsv"}}
    project.set({"assays": {"rna": {"path": "rna.tsv", "transform": "log2"}} | derived})
    return project


@pytest.fixture
def small(tmp_path):
    return prepared(tmp_path / "study")


def stores_of(project, names=("rna", "pathways", "scores")):
    study = load_study(project.file)
    origin = survey_whole(study, names[0], SampleTable(study.samples))
    return {names[0]: origin} | {n: OwnScores(study, n, Definition.of(study, n, origin), origin) for n in names[1:]}


def values_of(store, samples=None):
    samples = np.arange(len(store.samples)) if samples is None else samples
    return pd.DataFrame(store.read(np.arange(len(store.names)), samples).T, store.samples[samples], store.names)


def by_hand(logs, trained):
    z = (logs - trained.mean()) / trained.std()
    weighted = logs[WEIGHTS.index].fillna(trained.mean()) @ WEIGHTS
    return pd.DataFrame({"first": z.iloc[:, :3].mean(axis=1), "second": z.iloc[:, 3:6].mean(axis=1), "s": weighted})


@pytest.fixture(scope="module")
def finished_study(tmp_path_factory):
    project = prepared(tmp_path_factory.mktemp("derived"))
    write(project, "new_rna.tsv", (read(project, "rna.tsv") * 1.5).rename(columns=str.upper))
    risk = RISK | {"terms": ["age", "scores:s"], "signature": {"assay": "pathways", "inner_folds": 2}}
    risk["external"] = {"new": {"samples": "samples.tsv", "assays": {"rna": "new_rna.tsv"}}}
    scan = SCAN | {"assay": "pathways", "include": "age > 55", "models": "cause_specific", "sensitivity": {"top": 0}}
    project.set({"analyses": {"main": scan, "risk": risk}})
    return project.run(report=False)


def test_a_scan_of_sets_takes_the_z_scores_of_its_own_samples(finished_study):
    samples = read(finished_study, "samples.tsv").query("age > 55")
    logs = np.log2(read(finished_study, "rna.tsv").loc[samples.index])
    outcome = sc.Outcome(samples.time, samples.status, "censored")
    expected = sc.scan(outcome, by_hand(logs, logs).iloc[:, :2], cause="relapse", model="cause_specific")
    rows = finished_study.table("associations").query("cause == 'relapse'")
    np.testing.assert_allclose(rows[["beta", "scale"]][:2], expected[["beta", "scale"]], rtol=1e-6)
    assert rows.status.tolist() == ["ok", "ok", "filtered"]
    assert finished_study.table("coverage").coverage.tolist() == [0.75, 1, 0.25]
    assert "min_coverage" in finished_study.table("exclusions").set_index("id").reason["sparse"]


def test_new_samples_are_scored_with_the_training_constants(finished_study):
    model = sc.load_model(finished_study.results / "risk/model.json")
    samples, new = read(finished_study, "samples.tsv"), read(finished_study, "new_rna.tsv")
    scores = by_hand(np.log2(new).rename(columns=str.lower), np.log2(read(finished_study, "rna.tsv")))
    assert "second" in model.needed["pathways"] and model.supplied == ["rna"]
    expected = model.risks(samples.assign(**{"scores:s": scores.s}), scores[model.needed["pathways"]], [24])
    files = new_files(model, finished_study.folder / "samples.tsv", [str(finished_study.folder / "new_rna.tsv")], None)
    found = [
        finished_study.table("predictions", "risk").query("cohort == 'new'"),
        predict_files(model, files, ())[0],
        model.predict(samples, assays={"rna": new}),
        model.predict(samples[:1], assays={"rna": new[:1]}),
    ]
    for table in found:
        both = table.merge(expected, on=["sample", "predictors", "cause"])
        assert len(both) == len(table) > 0
        np.testing.assert_allclose(both.risk_x, both.risk_y, rtol=1e-9)
    with pytest.raises(sc.InputError, match=r"only 43% of the weight of 's'.* lacks 'g6'"):
        model.predict(samples, assays={"rna": new.drop(columns="G6")})


def test_other_weights_rerun_only_what_uses_them(finished_study, tmp_path):
    project = finished_study.copy(tmp_path / "copy")
    write(project, "weights.tsv", (2 * WEIGHTS).rename_axis("feature").to_frame("weight").assign(score="s"))
    assert project.stale() & {"ingest.rna", "ingest.pathways", "ingest.scores", "clean.main"} == {"ingest.scores"}
    assert "risk_fit.risk" in project.run(report=False).redone


@pytest.mark.parametrize(
    "cleaning",
    [
        {"transform": "rank_normal"},
        {"transform": "log_cpm", "library_size": "tmm"},
        {"transform": "log2", "winsorise": 0.05, "impute": "minimum", "batch": "arm", "within_batch": "standardise"},
    ],
)
def test_a_fold_learns_nothing_from_the_others_and_scores_its_own_samples_alike(small, cleaning):
    write(small, "samples.tsv", read(small, "samples.tsv").assign(arm=["a", "b"] * 120))
    risk = RISK | {"terms": ["scores:s", "pathways:first"]}
    small.set({"assays.rna": {"path": "rna.tsv"} | cleaning, "analyses.main": risk})

    def trained():
        study, stores = load_study(small.file), stores_of(small)
        task = Task(study, "main", stores, build_cohort(study, "main", stores).tables().get, None)
        return Learner(task).train(np.arange(120)).predictor, stores

    before, stores = trained()
    for name, scoring in before.scorings.items():
        own = values_of(stores[name], np.arange(120))[list(scoring.scores)]
        np.testing.assert_allclose(
            values_of(stores[name].frozen(scoring))[:120], own, atol=0.2 * ("library_size" in cleaning) + 1e-9
        )
    rna = read(small, "rna.tsv")
    rna.iloc[120:, :4] *= 3
    write(small, "rna.tsv", rna)
    assert trained()[0].to_json() == before.to_json()


def test_probes_of_one_gene_share_its_weight_and_a_sample_needs_enough(small):
    rna = read(small, "rna.tsv")
    rna.iloc[20, 6] = rna.iloc[21:, 7] = np.nan
    write(small, "rna.tsv", rna)
    (small.folder / "genes.csv").write_text("probe,symbol\ng0,A\ng1,A\ng7,A\ng6,B\n")
    (small.folder / "weights.tsv").write_text("gene\tcoefficient\n(Intercept)\t9\na\t1\nB\t-2\n")
    small.set({"assays.rna.annotations": "genes.csv"})
    logs = np.log2(rna)
    expected = (logs.g0 + logs.g1.fillna(logs.g1.mean())) / 2 - 2 * logs.g6
    np.testing.assert_allclose(values_of(stores_of(small)["scores"])["score"], expected)


def test_a_mutation_burden_counts_genes_that_only_new_samples_have(small):
    ids = read(small, "samples.tsv").index

    def mutations(*pairs):
        rows = "".join(f"{gene}\t{ids[at]}\tMissense_Mutation\n" for gene, at in pairs)
        (small.folder / "muts.maf").write_text(f"Hugo_Symbol\tTumor_Sample_Barcode\tVariant_Classification\n{rows}")
        return stores_of(small, ("muts", "burden", "hit"))

    (small.folder / "sets.gmt").write_text("ras\t\tKRAS\tNRAS\tHRAS\tRRAS\tMRAS\n")
    kinds = {
        name: {"from": "muts", "sets": "sets.gmt", "combine": how} for name, how in [("burden", "sum"), ("hit", "any")]
    }
    small.set({"assays": {"muts": {"path": "muts.maf", "profiled": "all"}} | kinds, "analyses.main.assay": "hit"})
    stores = mutations(("KRAS", 0), ("NRAS", 0), ("KRAS", 1), ("TP53", 2))
    assert values_of(stores["burden"]).ras[ids[:3]].tolist() == [2, 1, 0]
    assert values_of(stores["hit"]).ras[ids[:3]].tolist() == [1, 1, 0]
    new = FrozenScores("burden", stores["burden"].scoring(["ras"], ids), mutations(("HRAS", 2))["muts"], False)
    assert values_of(new).ras[ids[:3]].tolist() == [0, 0, 1]


PGS = """###PGS CATALOG SCORING FILE - made up for this test
#format_version=2.0
#pgs_id=PGS999999
#genome_build=GRCh37
rsID,chr_name,chr_position,effect_allele,other_allele,effect_weight,is_dominant,is_recessive,hm_chr,hm_pos
rs1,1,1,G,A,1,False,False,1,100
rs2,1,2,C,T,2,False,False,1,200
rs3,1,3,G,T,4,False,False,1,300
,1,4,G,A,8,False,False,1,400
rs5,1,5,A,G,16,True,False,1,500
rs6,1,6,G,,32,False,True,1,600
rs7,1,7,G,A,0.5,False,False,1,700
rs8,1,8,G,A,0.5,False,False,1,800
rs1,1,1,G,A,0.25,True,False,1,100
rs5,1,5,A,G,0.125,False,True,1,500
""".replace(",", "\t")
VARIANTS = [
    "100 rs1 A G",
    "200 rs2 C T",
    "300 rs3 A C",
    "400 . A C",
    "400 . A G",
    "500 rs5 A G",
    "600 rs6 A G",
    "700 rs7 A C",
]


def write_vcf(path: Path, ids, copies, variants):
    calls = np.array(["0/0", "0/1", "1/1", "./."])[np.nan_to_num(copies, nan=3).astype(int)]
    lines = [f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {' '.join(ids)}"]
    lines += [f"chr1 {variant} . PASS . GT {' '.join(row)}" for variant, row in zip(variants, calls, strict=True)]
    head = '##fileformat=VCFv4.2\n##contig=<ID=chr1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="Call">\n'
    path.write_text(head + "\n".join(lines).replace(" ", "\t") + "\n")


def test_a_polygenic_score_counts_the_effect_alleles_in_any_cohort(small):
    ids = read(small, "samples.tsv").index
    x = np.random.default_rng(3).binomial(2, 0.3, (8, 240)).astype(float)
    x[1, :5] = np.nan
    write_vcf(small.folder / "calls.vcf", ids, x, VARIANTS)
    (small.folder / "score.txt.gz").write_bytes(gzip.compress(PGS.encode()))
    assays = {"calls": {"path": "calls.vcf"}, "prs": {"from": "calls", "weights": "score.txt.gz"}}
    small.set({"assays": assays, "analyses.main.assay": "prs"})
    store = stores_of(small, ("calls", "prs"))["prs"]
    filled = np.nan_to_num(x[1], nan=np.nanmean(x[1]))
    expected = x[0] + 2 * (2 - filled) + 4 * x[2] + 8 * x[4] + 16 * (x[5] < 2) + 32 * (x[6] == 2)
    expected += 0.25 * (x[0] > 0) + 0.125 * (x[5] == 0)
    np.testing.assert_allclose(values_of(store).PGS999999[ids], expected)
    assert "8 of 10 variants were aligned" in store.notes[0] and "1 more have alleles" in store.notes[0]

    saved = TypeAdapter(Scoring)
    scoring = saved.validate_json(saved.dump_json(store.scoring(["PGS999999"], ids)))
    unnamed = [f"{place} . {alt} {ref}" for place, _, ref, alt in map(str.split, VARIANTS)]
    write_vcf(small.folder / "calls.vcf", ids[:3], 2 - x[:, :3], unnamed)
    small.set({"assays.calls.min_matched": 0})
    study = load_study(small.file)
    new = FrozenScores("prs", scoring, survey_whole(study, "calls", SampleTable(study.samples)), False)
    np.testing.assert_allclose(values_of(new).PGS999999[ids[:3]], expected[:3])


@pytest.mark.parametrize(
    ("changes", "weights", "message"),
    [
        ({}, "feature\tweight\ng0\t1\nabsent\t-3\n", "1 of the 2 members of 'score', with 25% .* lacks 'absent'"),
        ({}, "feature\tweight\ng0\t1\ng0\t2\n", "'g0' stands twice"),
        ({}, "feature\tweight\ng0\t1\ng1\t\n", "line 3.* has no value"),
        ({}, "feature\tsize\ng0\t1\n", "no column of weights"),
        ({}, "feature\tweight\nx\t1\n", "nothing that weights.tsv lists is in rna.tsv"),
        (
            {"assays.rna.transform": None},
            "rsID\teffect_allele\teffect_weight\ng0\tA\t1\n",
            "does not say which it counts",
        ),
        ({"analyses.main.adjust": "pathways:sparse"}, None, "1 of the 4 members of 'sparse'"),
        ({"assays.scores.from": "rnb"}, None, "assays.scores.from: 'rnb' is not defined"),
        ({"assays.scores.from": "pathways"}, None, "is derived itself"),
        ({"assays.scores.sets": "sets.gmt"}, None, "exactly one of sets and weights"),
        ({"assays.scores.batch": "site"}, None, "a derived assay takes no batch"),
        ({"assays.scores.min_cover": 1}, None, "Did you mean 'min_coverage'"),
    ],
)
def test_refusals(small, changes, weights, message):
    small.set({"analyses.main.assay": "scores"} | changes)
    if weights:
        (small.folder / "weights.tsv").write_text(weights)
    with pytest.raises(sc.InputError, match=message):
        check_study(load_study(small.file))
