import torch

from tensorwrench import ctc

loss = ctc.ctc_loss(torch.zeros(2, 1, 3), torch.tensor([[1]]), [2], [1], from_logits=True)
print(ctc.backend("cpu"), f"{loss.exp():.3f}")
