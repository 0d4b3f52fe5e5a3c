"""Files in the layouts that registries, trials and pipelines deliver, read through a whole study."""

import pytest

from survcore.cohort.external import ExternalCohort
from survcore.errors import InputError

IDS = list("abcdef")


def statuses(bench, **analysis):
    return [status for _, status in bench.outcome(**analysis).values()]


@pytest.mark.parametrize("codes", [["I20-I25"], ["I20–25"], ["I21.*", "I25.1*"], ["I21.0-I25.1"]])
def test_causes_of_death_go_by_ranges_and_patterns_whatever_their_points(bench, codes):
    bench.clinical(status=["", "I219", "I25.1", "I26", "C50", "I19"])
    bench.endpoint |= {"censored": "", "causes": {"relapse": codes, "death": "*"}}
    assert statuses(bench) == ["censored", "relapse", "relapse", "death", "death", "death"]


def test_a_narrower_range_decides(bench):
    bench.clinical(status=["", "I21", "I22", "I63", "I30", "I10"])
    bench.endpoint |= {"censored": "", "causes": {"relapse": ["I20-I25", "I6*"], "death": ["I00-I99", "I22"]}}
    assert statuses(bench) == ["censored", "relapse", "death", "relapse", "death", "death"]


def test_a_subcode_does_not_fall_silently_to_the_other_cause(bench):
    bench.clinical(status=["", "I21", "I21.9", "C50", "C50", ""])
    bench.endpoint |= {"censored": "", "causes": {"relapse": "I21", "death": "*"}}
    with pytest.raises(InputError, match=r"'I21.9' of status starts with a declared code"):
        bench.check()
    bench.endpoint["causes"]["death"] = ["*", "I21.9"]
    assert statuses(bench)[1:3] == ["relapse", "death"]


@pytest.mark.parametrize("summary", ["max", "last"])
def test_the_last_status_must_be_that_of_the_latest_visit(bench, summary):
    bench.write("samples.csv", id=IDS)
    bench.samples["join"] = {"path": "visits.csv", "id": "id", "summarise": {"time": summary, "status": "last"}}
    bench.write("visits.csv", id=[*IDS, "b"], time=[1, 9, 3, 4, 5, 6, 2], status=[1, 2, 0, 1, 2, 0, 0])
    with pytest.raises(InputError, match=r"sample 'b'.*Sort the rows by time"):
        bench.check()
    bench.write("visits.csv", id=[*IDS, "b"], time=[1, 2, 3, 4, 5, 6, 9], status=[1, 0, 0, 1, 2, 0, 2])
    assert bench.outcome()["b"] == (9, "death")


def with_records(bench, codes, dates):
    bench.clinical(origin=["2010-01-01"] * 6, end=["2010-01-31"] * 6, died=["", "", "2010-01-21", "", "", ""])
    bench.write("records.csv", id=IDS, code=codes, date=dates)
    first_of = {"relapse": {"records": "hospital", "codes": "I60-I64"}, "death": {"time": "died"}}
    bench.endpoint = {"origin_date": "origin", "time": "end", "unit": "days", "exclude_prevalent": True}
    bench.endpoint |= {"first_of": first_of, "tie_order": ["relapse", "death"]}
    bench.records = {"hospital": {"path": "records.csv", "id": "id", "code": "code", "date": "date"}}


def test_each_of_several_codes_in_a_cell_is_found(bench):
    codes = ["E11|I63", "E11.9, J18, I61.0", '["E11","I64"]', "E11 I639", "E11 Diabetes, I63 ruled out", "E11;J18"]
    with_records(bench, codes, ["2010-01-11"] * 6)
    assert statuses(bench) == ["relapse"] * 4 + ["censored"] * 2


def test_a_records_time_of_day_does_not_put_it_after_the_plain_dates_of_that_day(bench):
    days = ["01", "31", "21", "11", "11", "11"]
    with_records(bench, ["I63"] * 6, [f"2010-01-{day} 10:30:00" for day in days])
    outcome = bench.outcome()
    assert "a" not in outcome  # prevalent
    assert [outcome["b"], outcome["c"]] == [(30, "relapse"), (20, "relapse")]


def test_a_value_past_a_limit_may_have_the_columns_unit(bench):
    bench.clinical(crp=["6 mg/L", "<0.5 mg/L", "2 mg/L", "7 mg/L", "3 mg/L", "1 mg/L"])
    bench.samples["below_limit"] = "half"
    assert bench.cohort(adjust=["crp"]).covariates["crp"].tolist() == [6, 0.25, 2, 7, 3, 1]


def test_dates_with_cdiscs_dashes_are_partial(bench):
    bench.clinical(origin=["2019-12--", "2019---15", "2019----"] * 2, time=["2020-01-01"] * 6)
    bench.samples["partial_dates"] = "first"
    bench.endpoint |= {"origin_date": "origin", "unit": "days"}
    assert [time for time, _ in bench.outcome().values()] == [31, 365, 365] * 2


def test_codes_for_missing_are_noted_behind_a_derived_variable(bench):
    bench.clinical(bmi=[22.1, 31, 999.9, 27, 24, 33])
    bench.samples["derive"] = {"obese": "bmi >= 30", "known": "if(bmi > 99, missing, bmi)"}
    assert "bmi: 999.9 looks like a code" in bench.check(adjust=["obese"])
    assert "looks like a code" not in bench.check(adjust=["known"])


def test_folders_that_share_an_ending_name_their_samples(bench):
    for count, sample in enumerate(IDS):
        (bench.folder / f"{sample}_quant").mkdir()
        bench.write(f"{sample}_quant/quant.sf", Name=["x", "y"], TPM=[1.5, 2.5], NumReads=[count, 7])
    bench.assays["rna"] = {"path": "*/quant.sf", "value_column": "NumReads"}
    assert bench.block().values.iloc[:, 0].tolist() == [0, 1, 2, 3, 4, 5]


def test_a_pattern_with_dashes_meets_names_that_r_changed(bench):
    bench.clinical(id=[f"7-{sample}" for sample in IDS])
    bench.assay(ids=["X7.a.11A", *(f"X7.{sample}.01A" for sample in IDS)], x=[99, 1, 2, 3, 4, 5, 6])
    bench.assays["rna"]["id_pattern"] = r"^(\d-.)-01"
    assert bench.block().values.iloc[:, 0].tolist() == [1, 2, 3, 4, 5, 6]
    assert "6 sample name(s) were matched in the form that R's make.names gives" in bench.check()


def test_the_column_that_where_settles_leaves_a_long_table_plain(bench):
    rows = [(s, f, visit, visit * at) for at, s in enumerate(IDS) for f in "xy" for visit in (1, 2)]
    bench.write("rna.csv", **dict(zip(["id", "protein", "visit", "level"], zip(*rows, strict=True), strict=True)))
    bench.assays["rna"]["where"] = "visit == 2"
    assert bench.block().values.iloc[:, 0].tolist() == [0, 2, 4, 6, 8, 10]


@pytest.mark.parametrize("column", ["Variant_Classification", "Consequence", "effect"])
def test_silent_variants_do_not_count_in_other_tools_words(bench, column):
    classes = ["MISSENSE", "THREE_PRIME_UTR", "ncRNA_exonic", "intron_variant; NMD_transcript_variant", "stop_gained"]
    filters = ["PASS"] * 4 + ["wga"]
    bench.write("rna.csv", Hugo_Symbol=["TP53"] * 5, Tumor_Sample_Barcode=IDS[:5], FILTER=filters, **{column: classes})
    bench.assays["rna"] |= {"profiled": "all", "min_carriers": 1}
    assert bench.block().values.iloc[:, 0].tolist() == [1, 0, 0, 0, 1, 0]
    assert "1 counted row(s) did not pass the caller's FILTER" in bench.check()


def test_a_geo_platform_annotates(bench):
    top = "^Annotation\n!Annotation_platform = GPL0\n#ID = probe\n!platform_table_begin\n"
    (bench.folder / "GPL0.annot").write_text(top + "ID\tGene symbol\nx\tTP53\ny\tKRAS\n!platform_table_end\n")
    bench.assays["rna"]["annotations"] = "GPL0.annot"
    assert "GPL0.annot describes 1 of the 1 features" in bench.check()


def test_tcgas_row_of_element_ids_is_a_header_even_if_all_are_blank(bench):
    bench.write("samples.csv", id=["CDE_ID:1", *IDS], time=["CDE_ID:", *range(1, 7)], status=["CDE_ID:", *"120120"])
    assert list(bench.outcome()) == IDS


@pytest.mark.parametrize(("cause", "column"), [("nrm", "day"), ("other", "dod"), ("other", "OS_day")])
def test_a_death_is_known_by_its_abbreviations(bench, cause, column):
    bench.clinical(time=[99] * 6, relapsed=[50, *[""] * 5], **{column: [10, *[""] * 5]})
    first_of = {"relapse": {"time": "relapsed"}, cause: {"time": column}}
    bench.endpoint = {"time": "time", "unit": "days", "first_of": first_of}
    with pytest.raises(InputError, match="puts relapse after the sample's death"):
        bench.check()


@pytest.mark.parametrize("lines", [["info: time={0}; status=1"], ["info: time: {0}", "info: status: 1"]])
def test_geos_characteristics_may_stand_under_one_key(bench, lines):
    rows = [["!Series_title", "x"], ["!Sample_geo_accession", *IDS]]
    rows += [["!Sample_characteristics_ch1", *map(line.format, range(1, 7))] for line in lines]
    (bench.folder / "geo.txt").write_text("".join("\t".join(row) + "\n" for row in rows))
    bench.samples = {"path": "geo.txt", "id": "geo_accession"}
    assert bench.outcome()["c"] == (3, "relapse")


def test_the_scale_factors_of_a_saved_adat_are_no_features(bench):
    values = [1.5, 2, 3, 4, 5, 9]
    bench.write("rna.csv", SampleId=IDS, SlideId=range(6), NormScale_20=values, **{"seq.10000.28": values})
    assert bench.block().values.columns.tolist() == ["seq.10000.28"]


def test_an_external_cohort_must_have_the_studys_units(bench):
    ages = [61, 50, 72, 66, 45, 58]
    bench.clinical(age=[f"{age} years" for age in ages])
    bench.analysis = {"kind": "risk", "endpoint": "e", "cause": "relapse", "terms": ["age"]}
    bench.endpoint["horizons"] = [3]
    study = bench.study(external={"other": {"samples": {"path": "other.csv"}}})
    bench.write("other.csv", id=IDS, age=[f"{age} yrs" for age in ages])
    assert ExternalCohort(study, "main", "other", {}).table.numbers("age").tolist() == ages
    bench.write("other.csv", id=IDS, age=[f"{12 * age} months" for age in ages])
    with pytest.raises(InputError, match="'age' has the unit 'month' here and 'year' in the study"):
        ExternalCohort(study, "main", "other", {})
