"""The papers that the methods paragraph cites, apart from those that a method declares."""

from rvflow.config.prose import REGENIE_PAPER, paper

REFERENCES = {
    **paper(
        "Benjamini and Hochberg 1995", "J R Stat Soc B 57:289", "10.1111/j.2517-6161.1995.tb02031.x"
    ),
    **paper("Cheng et al. 2023", "Science 381:eadg7492", "10.1126/science.adg7492"),
    **paper("Clarke et al. 2024", "Nat Genet 56:2271", "10.1038/s41588-024-01919-z"),
    **paper("Dey et al. 2017", "Am J Hum Genet 101:37", "10.1016/j.ajhg.2017.05.014"),
    **paper("Firth 1993", "Biometrika 80:27", "10.1093/biomet/80.1.27"),
    **paper("Ghanbari and Ohler 2020", "Genome Res 30:214", "10.1101/gr.247494.118"),
    **paper("Jaganathan et al. 2019", "Cell 176:535", "10.1016/j.cell.2018.12.015"),
    **paper("Karczewski et al. 2020", "Nature 581:434", "10.1038/s41586-020-2308-7"),
    **paper("McLaren et al. 2016", "Genome Biol 17:122", "10.1186/s13059-016-0974-4"),
    **paper("Mölder et al. 2021", "F1000Research 10:33", "10.12688/f1000research.29032.2"),
    **paper("Rentzsch et al. 2019", "Nucleic Acids Res 47:D886", "10.1093/nar/gky1016"),
    **paper("Sundaram et al. 2018", "Nat Genet 50:1161", "10.1038/s41588-018-0167-z"),
    **paper("Wagner et al. 2023", "Nat Genet 55:861", "10.1038/s41588-023-01373-3"),
    **paper("Zhou and Troyanskaya 2015", "Nat Methods 12:931", "10.1038/nmeth.3547"),
    **REGENIE_PAPER,
}
