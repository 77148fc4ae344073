def test_phases_with_the_tools_in_view(write, timeline, tmp_path):
    phases = ["Preparation"] * 50 + ["CalotTriangleDissection"] * 25
    rows = "".join(f"{frame}\t{phase}\n" for frame, phase in enumerate(phases))
    write("phase_annotations/video01-phase.txt", "Frame\tPhase\n" + rows)
    tools = """Frame Grasper Bipolar Hook Scissors Clipper Irrigator SpecimenBag
0 0 0 0 0 0 0 0
25 1 0 0 0 0 0 0
50 1 0 1 0 0 0 0
"""
    write("tool_annotations/video01-tool.txt", tools.replace(" ", "\t"))
    assert timeline(tmp_path)["video01"] == [
        ("preparation", 0, 1),
        ("preparation: grasper", 1, 2),
        ("calot triangle dissection: grasper, hook", 2, 3),
    ]
    assert timeline(tmp_path, format="cholec80-phases") == {
        "video01": [("preparation", 0, 2), ("calot triangle dissection", 2, 3)]
    }
