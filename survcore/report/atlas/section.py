"""What the report shows of an atlas."""

import pandas as pd

from survcore.report.atlas.heat_map import COLUMNS, heat_maps
from survcore.report.atlas.listings import atlas_hits, endpoint_listing, feature_listing, hit_explorer
from survcore.report.atlas.pairs import pair_parts
from survcore.report.formats import capital, count, counted, listed, p_value, paragraph, ratio_text, sentences
from survcore.report.scan.features import ratio_cell
from survcore.report.scan.methods import scan_methods
from survcore.report.scan.wording import NAMED, ScanWording
from survcore.report.section import Block, Cell, PageTable, Part, Results, Section, feature_labels
from survcore.results.pieces import joined
from survcore.results.tables import read_table
from survcore.significance import FALSE_DISCOVERY_RATE, HIT_TEXT, RATE_TEXT


def describe(results: Results) -> Section:
    atlas = results.analysis
    wording = ScanWording.of(results)
    model = min(atlas.models)  # cause-specific, if that was fitted
    endpoints = _with_symbols(results.table("endpoints"), "top_")
    labels = dict(zip(endpoints["endpoint"], endpoints["label"], strict=True))
    features = _with_symbols(results.shown(read_table(results.path("features"))))
    leading = results.table("leading")
    leading = leading[(leading["model"] == model) & (leading["cause"] == atlas.cause) & leading["hr"].notna()]
    pers = results.counts("associations", "per").index.tolist()
    fitted = endpoints[endpoints["status"] == "fitted"]

    estimates: list[Block] = [_leading_table(leading, labels, wording, model)]
    if results.counts("hits", "status").sum():
        about = f"Each ratio is {wording.adjustment}, and q is corrected across all endpoints."
        estimates.append(hit_explorer(results, *atlas_hits(results, wording), endpoints, about))
        commonest = features["feature"][features["diseases"] > 0][:COLUMNS].tolist()
        pieces = map(_with_symbols, results.pieces("hits", ["endpoint", "feature", "symbol", "beta"]))
        hits = joined(rows[(rows["model"] == model) & rows["feature"].isin(commonest)] for rows in pieces)
        estimates += heat_maps(endpoints, commonest, hits, capital(wording.measure(model)))
    by_model = f"Hits are counted for the {wording.measure(model)}." if len(atlas.models) > 1 else ""
    findings = _findings(endpoints, features, leading, labels, wording, model)
    return Section(
        question=f"Which {wording.subject} are associated with which of {counted(len(endpoints), 'endpoint')}?",
        estimand=f"For each endpoint, {wording.estimand(pers)[:1].lower()}{wording.estimand(pers)[1:]}",
        findings=findings,
        headline=paragraph(*findings[:2]),
        design=[
            f"Each endpoint is analysed in turn{wording.rivals}, among those at risk of it.",
            f"A hit is a pair of feature and endpoint with a false discovery rate under {RATE_TEXT} across all pairs.",
            *wording.design(),
        ],
        meanings=wording.meanings(atlas.models),
        parts=[
            Part("estimates", "Hits", estimates if len(fitted) else ["No endpoint was fitted."]),
            Part("estimates", "Endpoints", [by_model, endpoint_listing(endpoints)]),
            Part("estimates", "Features", [by_model, feature_listing(features, labels)]),
            *pair_parts(results, wording, labels),
        ],
        methods=[_methods(results, endpoints), *(scan_methods(results, wording, pers) if len(fitted) else ())],
    )


def _with_symbols(rows: pd.DataFrame, prefix: str = "") -> pd.DataFrame:
    if f"{prefix}symbol" not in rows:
        return rows
    return rows.assign(**{f"{prefix}feature": feature_labels(rows[f"{prefix}feature"], rows[f"{prefix}symbol"])})


def _findings(
    endpoints: pd.DataFrame,
    features: pd.DataFrame,
    leading: pd.DataFrame,
    labels: dict[str, str],
    wording: ScanWording,
    model: str,
) -> list[str]:
    fitted = endpoints[endpoints["status"] == "fitted"]
    hits = endpoints["significant_grid"]
    if not fitted["tested"].sum():
        return ["No pair could be tested."]
    tally = (
        f"Of {counted(fitted['tested'].sum(), 'pair')} tested, {count(hits.sum()) if hits.any() else 'none'} "
        f"{'pass' if hits.sum() > 1 else 'passes'} a false discovery rate of {RATE_TEXT} across all of them"
    )
    if not hits.any():
        return [f"{tally}."]
    found = features[features["diseases"] > 0]
    most_diseases = _most(found["feature"], found["diseases"], NAMED)
    most_features = _most(fitted["label"], fitted["significant_grid"], 3)
    first = next(leading[leading["q_grid"] < FALSE_DISCOVERY_RATE].itertuples(), None)
    return sentences(
        f"{tally}: {counted(len(found), 'feature')}, with {count((hits > 0).sum())} of the "
        f"{counted(len(fitted), 'endpoint')} fitted.",
        most_diseases and f"The features with the most diseases: {most_diseases}.",
        most_features and f"The endpoints with the most features: {most_features}.",
        first is not None
        and f"The strongest pair is {first.feature} with {labels[first.endpoint]}: {wording.measure(model)} "
        f"{ratio_text(first)} {wording.scale([first.per])}.",
    )


def _most(names: pd.Series, hits: pd.Series, room: int) -> str:
    """Those with several hits. Of a tie, all are named or none."""
    ahead = hits[(hits > 1) & (hits.rank(method="max", ascending=False) <= room)]
    rows = ahead.sort_values(ascending=False, kind="stable").index
    return listed(f"{names[row]} ({count(hits[row])})" for row in rows) if len(rows) else ""


def _leading_table(leading: pd.DataFrame, labels: dict[str, str], wording: ScanWording, model: str) -> PageTable:
    rows: list[list[str | Cell]] = [
        [
            Cell(row.feature, wording.basis(row)),
            labels[row.endpoint],
            count(row.events),
            ratio_cell(row),
            *map(p_value, (row.p, row.q)),
        ]
        for row in leading.assign(q=leading["q_grid"]).itertuples()
    ]
    measure = Cell(capital(wording.measure(model)), "95% interval")
    header: list[str | Cell] = ["Feature", "Endpoint", "Cases", measure, "p", Cell("q", "across all pairs")]
    note = f"Bold marks {HIT_TEXT}. Ratios picked for being extreme tend to overstate the association."
    opens = list(zip(leading["feature"], leading["endpoint"], strict=True))
    caption = "The pairs with the smallest p"
    if wording.analysis.examine:
        caption += ", and those named"
    return PageTable(caption, header, rows, ["leading"], labels=2, note=note, opens=opens)


def _methods(results: Results, endpoints: pd.DataFrame) -> str:
    statuses = endpoints["status"].value_counts()
    few = statuses.get("too_few_cases", 0)
    failed = statuses.get("not_fitted", 0)
    fitted = endpoints[endpoints["status"] == "fitted"]
    return paragraph(
        f"Each of {counted(len(endpoints), 'endpoint')} was defined by its own list of codes, and analysed as "
        f"{results.analysis.cause} among the samples at risk of it.",
        few and f"We left out {count(few)} with fewer than {counted(results.endpoint.min_cases, 'case')}.",
        failed and f"For {count(failed)}, the model could not be fitted.",
        len(fitted) and f"Those fitted had {count(fitted['cases'].min())} to {count(fitted['cases'].max())} cases.",
        "A covariate that was constant among an endpoint's samples was left out of its models.",
    )
