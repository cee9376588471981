from tensorwrench import ctc, nn


def test_ctc_names_are_ours_and_not_torchs():
    assert nn.functional.ctc_loss is ctc.ctc_loss
    assert nn.CTCLoss is nn.modules.CTCLoss is ctc.CTCLoss


def test_star_import_does_not_need_the_ctc_package():
    assert not {"ctc_loss", "CTCLoss"} & {*nn.__all__, *nn.modules.__all__, *nn.functional.__all__}
