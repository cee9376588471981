from ._joint_loss import joint_loss as joint_loss
from ._kernels import backend as backend
from ._loss import RNNTLoss as RNNTLoss, rnnt_loss as rnnt_loss, tdt_loss as tdt_loss
