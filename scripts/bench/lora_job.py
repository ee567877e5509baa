"""The settings that both sides of lora.py share. They are those of docs/fine-tuning.md."""

ROWS, ACCUMULATE, EPOCHS = 4, 4, 2
RANK, ALPHA = 8, 16
RATE, WARMUP, CLIP_NORM = 5e-4, 2, 1.0
