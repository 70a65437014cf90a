import timm

from examples import resnet18


def test_agrees_with_pytorch_and_says_which_weights_it_has(capsys):
    assert resnet18.main() == 0
    report = capsys.readouterr().out
    assert "PyTorch's top five are the same." in report
    assert "Weights: seeded" in report or "tabby" in report


def test_falls_back_to_seeded_weights(monkeypatch, capsys):
    create_model = timm.create_model

    def offline(name, pretrained=False):
        if pretrained:
            raise ConnectionError
        return create_model(name)

    monkeypatch.setattr(timm, "create_model", offline)
    model, pretrained = resnet18.load_model()
    assert not pretrained
    assert not model.training
    assert "The hub did not answer" in capsys.readouterr().out
