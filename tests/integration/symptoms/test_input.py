"""The prevalence table, the list of phrases and the word vectors, as people save them."""

import gzip

import numpy as np
import pytest

WORDS = ["the", "fever", "dry", "cough", "sore", "throat", "rash", "back", "pain", "fièvre"]
VECTORS = dict(zip(WORDS, np.random.default_rng(0).normal(size=(10, 7)).round(4), strict=True))
GLOVE = "".join(f"{word} {' '.join(map(str, values))}\n" for word, values in VECTORS.items())
PREVALENCE = "symptom,probability\nFever,0.374\nDry cough,0.5\nSore throat,0.05\n"
PHRASES = "rash\nback pain\nfièvre\nzzz\npain, back\nhigh fever\nfever\nZZZ\n"
QUICK = {"simulations": "IV", "noise": 0.5, "epsilons": "[]", "rounds": 1}


@pytest.fixture(scope="module")
def read(study, tmp_path_factory):
    def run(code=0, **changed):
        folder = tmp_path_factory.mktemp("lists")
        files = {"vectors": GLOVE, "prevalence": PREVALENCE, "corpus": PHRASES} | changed
        for name, text in files.items():
            (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
        paths = {f"data.{name}": folder / name for name in ("prevalence", "corpus")}
        return study(QUICK | paths, "--data", folder / "vectors", code=code)

    return run


@pytest.fixture(scope="module")
def clean(read):
    return read()


def test_phrases_are_merged_or_left_out_and_listed(clean):
    corpus = {row["symptom"]: row["prevalence"] for row in clean.rows("corpus")}
    true = {"Fever": 0.374, "Dry cough": 0.5, "Sore throat": 0.05}
    assert corpus == true | {"rash": 0, "back pain": 0, "fièvre": 0}
    left_out = {row["phrase"]: row["merged_into"] for row in clean.rows("left_out")}
    assert left_out == {"zzz": "", "pain, back": "back pain", "high fever": "Fever"}
    assert "Left out, with no known word: zzz." in clean.stdout
    assert "synthetic" not in clean.stdout


def test_a_score_is_the_saved_model_on_the_mean_of_the_words(clean):
    model = clean.model()
    for phrase, score in clean.scores().items():
        values = np.mean([VECTORS[word] for word in phrase.lower().split()], axis=0)
        for layer in (0, 2, 4, 6):
            logits = model[f"{layer}.weight"] @ values + model[f"{layer}.bias"]
            values = np.maximum(logits, 0)
        assert score == pytest.approx(1 / (1 + np.exp(-logits[0])), abs=1e-6)


@pytest.mark.parametrize(
    "files",
    [
        {
            "vectors": "10 7\n" + GLOVE.replace("\n", " \n"),
            "prevalence": "\ufeffOur survey\r\n\r\nProbability;Symptom;Note\r\n0,05;Sore throat\r\n"
            ';;\r\n0,5; Dry cough ;"a; b"\r\n0,374;Fever\r\n',
            "corpus": "\ufeffOur list\r\n\r\nSymptom\r\n" + PHRASES.replace("\n", "\r\n\r\n"),
        },
        {
            "vectors": "\ufeff" + GLOVE.replace(" ", "\t").replace("\n", "\r\n\r\n").rstrip(),
            "prevalence": "symptom\tprevalence\nFever\t37.4%\nDry cough\t50 %\nSore throat\t5%",
            "corpus": '# Ours\n"back pain",,\n rash \nfièvre;',
        },
        {
            "vectors": "FEVER 1 2 3 4 5 6 7\n. . . 1 2 3 4 5 6 7\n" + GLOVE.replace("rash", "Rash"),
            "prevalence": "Symptom,Prevalence (%)\rFever,37.4\rDry cough,50\rSore throat,5\r"
            "Total,92.4",
            "corpus": "- rash\r• back pain\r* fièvre",
        },
        {
            "prevalence": PREVALENCE.replace("0.5", "5.0E+01%"),
            "corpus": 'Our list\ncode;symptom\nR21;rash\nM54;"back pain"\nR99\nR50;fièvre\n',
        },
        {"corpus": "Symptoms, spring survey\nphrase\n" + PHRASES},
    ],
)
def test_other_spellings_give_the_same_results(read, clean, files):
    assert read(**files).digest == clean.digest


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("vectors", "", "empty"),
        ("vectors", GLOVE[:-20], "line 10"),
        ("vectors", GLOVE + "x 1 2 3 4 5 6 7 8\n", "line 11"),
        ("vectors", GLOVE.replace(".", ","), "decimal points"),
        ("vectors", GLOVE.replace("\n", "\r"), "carriage returns"),
        ("vectors", "fever 1 nan\n", '"nan" is not a number'),
        ("vectors", gzip.compress(GLOVE.encode()), "unpack"),
        ("vectors", "other 1 2\n", "a word that the word vectors know"),
        ("prevalence", "fever,0.3\nrash,0.1\n", "no row names the columns"),
        ("prevalence", "fever,0.3\n", "no rows below the header"),
        (
            "prevalence",
            PREVALENCE + "rash,37.4\n",
            'line 5, column 2 (probability): "37.4" is not a probability',
        ),
        ("prevalence", PREVALENCE + "rash,0,2\n", "line 5, column 3: the row has more cells"),
        ("prevalence", PREVALENCE + "rash\n", "line 5"),
        ("prevalence", PREVALENCE + "FEVER,0.2\n", "also on line 2"),
        ("prevalence", (PREVALENCE + "fièvre,0.2").encode("cp1252"), "line 5 is not utf-8"),
        ("corpus", "\n\n", "no phrase"),
        ("corpus", PHRASES.encode("utf-16"), "data.encoding=utf-16"),
        ("corpus", PHRASES.encode("cp1252"), "line 3 is not utf-8"),
        ("corpus", "rash, back pain, itching\n", "own line"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_bad_files_are_refused_by_name(read, name, content, message):
    run = read(code=2, **{name: content})
    assert message in run.stderr
    assert f"/{name} (" in run.stderr or "vectors know" in message  # That is of two files.
    assert not run.file.exists()


def test_a_missing_file_is_reported_once(study):
    run = study({}, "--data", "absent.txt", ranks=2, code=2)
    assert run.stderr.count("absent.txt") == 1
