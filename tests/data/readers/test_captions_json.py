import json

from hf_surg.data import load


def karpathy(name, split="train", **sentence):
    return {"filename": name, "imgid": 0, "split": split, "sentences": [sentence]}


def coco(name, image_id=7):
    notes = [{"image_id": image_id, "caption": text} for text in ("Cut.", "Incise.")]
    return json.dumps({"images": [{"id": 7, "file_name": name}], "annotations": notes})


def captions(data):
    return {name: list(split["captions"]) for name, split in data.splits.items()}


def test_daisi(write, picture, tmp_path):
    picture("images290/a.jpg")
    picture("images290/b.jpg")
    images = [karpathy("a.jpg", raw="Cut it."), karpathy("b.jpg", "val", tokens=["sew", "it"])]
    write("daisi_caption.json", json.dumps({"images": images}))
    data = load(tmp_path)
    assert captions(data) == {"train": [["Cut it."]], "validation": [["sew it"]]}
    assert data.origins[0].name == "DAISI"


def test_coco_takes_splits_from_its_file_names(write, picture, tmp_path):
    for split in ("train", "val"):
        picture(f"{split}2017/a.jpg")
        write(f"annotations/captions_{split}2017.json", coco("a.jpg"))
    data = load(tmp_path)
    assert captions(data) == {split: [["Cut.", "Incise."]] for split in ("train", "validation")}
    assert len({name.split("-")[0] for name in data.file_names}) == 2


def test_a_caption_with_no_image_is_refused(write, picture, refusal):
    picture("a.jpg")
    assert "annotation 1 is for image 8" in refusal(write("a.json", coco("a.jpg", 8)))


def test_a_name_that_fits_two_images_is_refused(write, picture, refusal):
    picture("one/a.jpg")
    picture("two/a.jpg")
    assert "one/a.jpg or two/a.jpg" in refusal(write("a.json", coco("a.jpg")))


def test_a_name_cannot_lead_outside_the_folder(write, picture, refusal):
    picture("private.jpg")
    path = write("set/a.json", json.dumps({"images": [karpathy("../private.jpg", raw="Cut.")]}))
    assert "not a file inside the folder" in refusal(path)
