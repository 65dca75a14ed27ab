"""Fetches a file of a model on Hugging Face, through its cache."""

from pathlib import Path

from re2_keras.utils.install import may_need_full_install

# The command that signs in has another name in each range of huggingface-hub's releases.
_SIGN_IN = "set HF_TOKEN to a token of an account that may read it"


class HubError(Exception):
    """Its message is the cause, as a clause."""


def model_file(name: str, file: str, revision: str | None = None) -> Path:
    """`name` is a folder, or else a model on Hugging Face."""
    return Path(name, file) if Path(name).is_dir() else hub_file(name, file, revision)


def hub_file(name: str, file: str, revision: str | None = None) -> Path:
    with may_need_full_install():
        import huggingface_hub
        from huggingface_hub import errors

    try:
        return Path(huggingface_hub.hf_hub_download(name, file, revision=revision))
    except errors.HFValidationError:
        cause = "there is no such file or folder, and it is no Hugging Face model's name"
    except errors.GatedRepoError:
        cause = f"it is gated (ask for access on its page on Hugging Face, and {_SIGN_IN})"
    except errors.RepositoryNotFoundError:
        cause = (
            "there is no such file or folder, and no such public model on Hugging Face (for a "
            f"private one, {_SIGN_IN})"
        )
    except errors.RevisionNotFoundError:
        cause = f"it has no revision {revision}"
    except errors.LocalEntryNotFoundError:
        cause = "Hugging Face cannot be reached, or refused the download"
    except errors.EntryNotFoundError:
        cause = f"it has no {file}"
    except Exception as error:  # the hub passes on its HTTP library's errors, which vary by release
        cause = f"the download failed ({error})"
    raise HubError(cause)
