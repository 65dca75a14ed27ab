"""The embeddings that `auto` chooses from."""

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
CHINESE = "google-bert/bert-base-chinese"
MULTILINGUAL = "google-bert/bert-base-multilingual-uncased"

# So that a change on the Hub does not change what the defaults train.
REVISIONS = {
    ENGLISH: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    CHINESE: "8f23c25b06e129b6c986331a13d8d025a92cf0ea",
    MULTILINGUAL: "7cbf9a625e29989f6b9c6c2fa68234c304f7e38f",
}
