"""The proteins that each of DeepRiPe's 13 models predicts, in the order of its outputs."""

_PROTEINS = {
    "HepG2_high1": ("DDX3X PCBP2 FAM120A HNRNPL RBFOX2 PTBP1 MATR3 EFTUD2 PRPF4 UPF1"),
    "HepG2_high2": ("GRWD1 PRPF8 PPIG CSTF2T QKI U2AF2 SUGP2 HNRNPM AQR BCLAF1"),
    "HepG2_mid1": (
        "LSM11 NKRF SUB1 NCBP2 UCHL5 LIN28B IGF2BP3 SF3A3 AGGF1 DROSHA DDX59 CSTF2 DKC1 EIF3H "
        "FUBP3 SFPQ HNRNPC ILF3 TIAL1 HLTF ZNF800 PABPN1 YBX3 FXR2"
    ),
    "HepG2_mid2": ("GTF2F1 IGF2BP1 HNRNPK XPO5 RPS3 SF3B4 LARP4 BUD13 SND1 G3BP1 AKAP1 KHSRP"),
    "HepG2_low": (
        "RBM22 GRSF1 CDC40 NOLC1 FKBP4 DGCR8 ZC3H11A XRN2 SLTM DDX55 TIA1 SRSF1 U2AF1 RBM15"
    ),
    "K562_high1": ("BUD13 PTBP1 DDX24 EWSR1 RBM15"),
    "K562_high2": ("SF3B4 YBX3 UCHL5 KHSRP ZNF622 NONO EXOSC5 PRPF8 CSTF2T AQR UPF1"),
    "K562_mid1": (
        "U2AF2 AKAP8L METAP2 SMNDC1 GEMIN5 HNRNPK SLTM SRSF1 FMR1 SAFB2 DROSHA RPS3 IGF2BP2 ILF3 "
        "RBFOX2 QKI PCBP1 ZNF800 PUM1"
    ),
    "K562_mid2": (
        "EFTUD2 LIN28B AGGF1 HNRNPL SND1 GTF2F1 EIF4G2 TIA1 TARDBP FXR2 HNRNPM IGF2BP1 PUM2 "
        "FAM120A DDX3X MATR3 FUS GRWD1 PABPC4"
    ),
    "K562_low": (
        "MTPAP RBM22 DHX30 DDX6 DDX55 TRA2A XRN2 U2AF1 LSM11 ZC3H11A NOLC1 KHDRBS1 GPKOW DGCR8 "
        "AKAP1 FXR1 DDX52 AATF"
    ),
    "parclip_high": ("DND1 CPSF7 CPSF6 CPSF1 CSTF2 CSTF2T ZC3H7B FMR1iso1 RBM10 MOV10 ELAVL1"),
    "parclip_med": (
        "TARDBP ELAVL2 ELAVL3 ELAVL4 RBM20 IGF2BP1 IGF2BP2 IGF2BP3 EWSR1 HNRNPD RBPMS SRRM4 AGO2 "
        "NUDT21 FIP1L1 CAPRIN1 FMR1iso7 FXR2 AGO1 L1RE1 ORF1"
    ),
    "parclip_low": (
        "MBNL1 P53_NONO PUM2 QKI AGO3 FUS TAF15 ZFP36 DICER1 EIF3A EIF3D EIF3G SSB PAPD5 CPSF4 "
        "CPSF3 RTCB FXR1 NOP58 NOP56 FBL LIN28A LIN28B UPF1 G35 G45 XPO5"
    ),
}
PROTEINS = {model: names.split() for model, names in _PROTEINS.items()}
# The eight tracks of both papers, in the order of the annotation columns.
PAPERS_TRACKS = [
    ("HepG2_high2", "QKI"),
    ("K562_mid1", "QKI"),
    ("K562_low", "KHDRBS1"),
    ("parclip_high", "ELAVL1"),
    ("parclip_med", "TARDBP"),
    ("parclip_med", "HNRNPD"),
    ("parclip_low", "MBNL1"),
    ("parclip_low", "QKI"),
]
ALL_TRACKS = [(model, protein) for model, proteins in PROTEINS.items() for protein in proteins]


def file_name(model: str) -> str:
    """Return the name under which a model's Keras file is published."""
    assay, _, level = model.partition("_")
    return (
        f"parclip_model_{level}_seq.h5"
        if assay == "parclip"
        else f"eclip_model_encode{model}_seq.h5"
    )


def input_length(model: str) -> int:
    """Return how many bases a model reads."""
    return 150 if model.startswith("parclip") else 200


def label(track: tuple[str, str]) -> str:
    """Return a track's name as Monti et al. write it, such as QKI_hepg2."""
    model, protein = track
    return f"{protein}_{model.partition('_')[0].lower()}"
