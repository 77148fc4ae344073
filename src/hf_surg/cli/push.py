"""`hf-surg push`."""


def push(folder: str, repo_id: str) -> None:
    """Publish a model or a dataset on the Hugging Face Hub."""
    from hf_surg.hub import push_to_hub

    print(push_to_hub(folder, repo_id))
