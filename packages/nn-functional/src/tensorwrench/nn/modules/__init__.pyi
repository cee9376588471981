from . import (
    activation as activation,
    container as container,
    crop as crop,
    layer as layer,
    mask as mask,
    module as module,
    multiclass as multiclass,
    multilabel as multilabel,
    numpy as numpy,
    padding as padding,
    powerset as powerset,
    spec_augment as spec_augment,
    tensor as tensor,
    transform as transform,
)
from ._torch_names import *  # noqa: F403
from .activation import LogSoftmaxMultidim as LogSoftmaxMultidim, SoftmaxMultidim as SoftmaxMultidim
from .container import (
    EModule as EModule,
    EModuleDict as EModuleDict,
    EModuleList as EModuleList,
    EModulePartial as EModulePartial,
    ESequential as ESequential,
    ModulePartial as ModulePartial,
)
from .crop import CropDim as CropDim, CropDims as CropDims
from .layer import PositionalEncoding as PositionalEncoding
from .mask import MaskedMean as MaskedMean, MaskedSum as MaskedSum
from .multiclass import (
    IndexToName as IndexToName,
    IndexToOnehot as IndexToOnehot,
    NameToIndex as NameToIndex,
    NameToOnehot as NameToOnehot,
    OnehotToIndex as OnehotToIndex,
    OnehotToName as OnehotToName,
    ProbsToIndex as ProbsToIndex,
    ProbsToName as ProbsToName,
    ProbsToOnehot as ProbsToOnehot,
)
from .multilabel import (
    IndicesToMultihot as IndicesToMultihot,
    IndicesToMultinames as IndicesToMultinames,
    MultihotToIndices as MultihotToIndices,
    MultihotToMultiIndices as MultihotToMultiIndices,
    MultihotToMultinames as MultihotToMultinames,
    MultiIndicesToMultihot as MultiIndicesToMultihot,
    MultiIndicesToMultinames as MultiIndicesToMultinames,
    MultinamesToIndices as MultinamesToIndices,
    MultinamesToMultihot as MultinamesToMultihot,
    MultinamesToMultiIndices as MultinamesToMultiIndices,
    ProbsToIndices as ProbsToIndices,
    ProbsToMultihot as ProbsToMultihot,
    ProbsToMultiIndices as ProbsToMultiIndices,
    ProbsToMultinames as ProbsToMultinames,
)
from .numpy import NDArrayToTensor as NDArrayToTensor, TensorToNDArray as TensorToNDArray, ToNDArray as ToNDArray
from .padding import PadAndStackRec as PadAndStackRec, PadDim as PadDim, PadDims as PadDims
from .powerset import MultilabelToPowerset as MultilabelToPowerset, PowersetToMultilabel as PowersetToMultilabel
from .spec_augment import SpecAugment as SpecAugment
from .tensor import (
    FFT as FFT,
    IFFT as IFFT,
    Abs as Abs,
    Angle as Angle,
    Exp as Exp,
    Exp2 as Exp2,
    Imag as Imag,
    Interpolate as Interpolate,
    Log as Log,
    Log2 as Log2,
    Log10 as Log10,
    Max as Max,
    Mean as Mean,
    Min as Min,
    Normalize as Normalize,
    Permute as Permute,
    Pow as Pow,
    Real as Real,
    Repeat as Repeat,
    RepeatInterleave as RepeatInterleave,
    Reshape as Reshape,
    Sort as Sort,
    TensorTo as TensorTo,
    ToList as ToList,
    Transpose as Transpose,
    View as View,
)
from .transform import (
    AsTensor as AsTensor,
    MoveToRec as MoveToRec,
    PadAndCropDim as PadAndCropDim,
    RepeatInterleaveNd as RepeatInterleaveNd,
    ResampleNearestFreqs as ResampleNearestFreqs,
    ResampleNearestRates as ResampleNearestRates,
    ResampleNearestSteps as ResampleNearestSteps,
    Shuffled as Shuffled,
    Squeeze as Squeeze,
    TFlatten as TFlatten,
    ToItem as ToItem,
    TopK as TopK,
    Topk as Topk,
    TopP as TopP,
    ToTensor as ToTensor,
    TransformDrop as TransformDrop,
    Unsqueeze as Unsqueeze,
    ViewAsComplex as ViewAsComplex,
    ViewAsReal as ViewAsReal,
)
